// A library that, like the vendor's, runs kernels of its own through the driver.
#pragma once

struct CUstream_st;

// Sets the words to `value`, in the order of `stream`.
void LibraryFill(int* words, int count, int value, CUstream_st* stream);
void LibraryWait(CUstream_st* stream);
int* LibraryAllocate(int count);
int* LibraryAllocatePinned(int count);
