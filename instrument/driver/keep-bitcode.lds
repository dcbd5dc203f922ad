/* In place of linking a HIP program's device code, this joins its files of bitcode as they are. */
SECTIONS {
  .data : { *(.data) }
  /DISCARD/ : { *(.dynamic .dynstr .dynsym .gnu.hash .hash) }
}
