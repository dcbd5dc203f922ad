// The number of every field of format 1. A list here may only grow at its end, and the lists of
// Event, CallEvent and Verdict, which others continue, may not grow at all.
#pragma once

#include <cstdint>

#include "runtime/trace/events.h"

namespace devsan::trace {

template <uint32_t kFirst>
void FieldsFrom(auto& io, auto&... members) {
  uint32_t number = kFirst;
  (io(number++, members), ...);
}

void Describe(auto& io, Frame& v) {
  FieldsFrom<1>(io, v.function, v.file, v.line, v.column, v.module, v.offset);
}

void Describe(auto& io, Label& v) {
  FieldsFrom<1>(io, v.text, v.is_function, v.channel, v.metadata);
}

void Describe(auto& io, Place& v) { FieldsFrom<1>(io, v.function, v.file, v.line, v.column); }

void Describe(auto& io, Site& v) {
  FieldsFrom<1>(io, v.kind, v.size, v.space, v.strength, v.order, v.scope, v.polls, v.after_fence,
                v.before_fence, v.local_name, v.stack);
}

void Describe(auto& io, SharedVariable& v) { FieldsFrom<1>(io, v.name, v.offset, v.size); }

void Describe(auto& io, StampLayout& v) {
  FieldsFrom<1>(io, v.base, v.thread_shift, v.clock_shift, v.block_shift, v.launch_shift);
}

void Describe(auto& io, Object& v) {
  FieldsFrom<1>(io, v.sought, v.nearby, v.kind, v.name, v.address, v.size, v.freed, v.allocated_at,
                v.freed_at);
}

void Describe(auto& io, Tally& v) { FieldsFrom<1>(io, v.index, v.count); }

void Describe(auto& io, Pack& v) {
  FieldsFrom<1>(io, v.site, v.space, v.block_step, v.warp, v.absent_lanes, v.address_step, v.stride,
                v.steps, v.barrier_clock);
}

void Describe(auto& io, Event& v) { FieldsFrom<1>(io, v.time); }

void Describe(auto& io, CallEvent& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.thread, v.stack_id);
}

void Describe(auto& io, Verdict& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.kind, v.message, v.count, v.json, v.from_records);
}

void Describe(auto& io, Recording& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.version, v.command, v.host, v.date, v.tools, v.leak_check, v.exact);
}

void Describe(auto& io, End& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.limit, v.launches, v.filtered_launches, v.foreign_launches,
                v.unfinished_launches, v.program_status, v.program_signal);
}

void Describe(auto& io, Process& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.program, v.rank);
}

void Describe(auto& io, Thread& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.name);
}

void Describe(auto& io, Device& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.index, v.kind, v.name, v.reason, v.architecture, v.memory, v.multiprocessors,
                v.threads_per_multiprocessor);
}

void Describe(auto& io, Stack& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.frames);
}

void Describe(auto& io, Call& v) {
  Describe(io, static_cast<CallEvent&>(v));
  FieldsFrom<4>(io, v.function, v.duration, v.failure, v.wait);
}

void Describe(auto& io, Allocation& v) {
  Describe(io, static_cast<CallEvent&>(v));
  FieldsFrom<4>(io, v.kind, v.name, v.address, v.size, v.device, v.by_program);
}

void Describe(auto& io, Free& v) {
  Describe(io, static_cast<CallEvent&>(v));
  FieldsFrom<4>(io, v.address);
}

void Describe(auto& io, Transfer& v) {
  Describe(io, static_cast<CallEvent&>(v));
  FieldsFrom<4>(io, v.id, v.direction, v.to, v.from, v.size, v.device, v.stream, v.blocks);
}

void Describe(auto& io, RangeBegin& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.thread, v.label);
}

void Describe(auto& io, RangeEnd& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.thread);
}

void Describe(auto& io, Mark& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.thread, v.label);
}

void Describe(auto& io, Kernel& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.name, v.warp_size, v.names, v.sites, v.shared_variables,
                v.reserved_shared_size, v.static_shared_size, v.local_size);
}

void Describe(auto& io, Launch& v) {
  Describe(io, static_cast<CallEvent&>(v));
  FieldsFrom<4>(io, v.id, v.kernel_id, v.grid[0], v.grid[1], v.grid[2], v.block[0], v.block[1],
                v.block[2], v.dynamic_shared_size, v.device, v.stream, v.thread_name, v.ranges,
                v.filtered, v.stamps, v.resident_blocks, v.objects, v.reaches_any);
}

void Describe(auto& io, Execution& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.duration, v.launch_id, v.transfer_id);
}

void Describe(auto& io, Accesses& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.launch_id, v.packs);
}

void Describe(auto& io, Record& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.launch_id, v.kind, v.site, v.block, v.thread, v.space, v.address, v.operand,
                v.detail, v.tally, v.clock, v.warp_clock, v.barrier_clock, v.met_lanes, v.met_clock,
                v.objects, v.is_host_memory, v.text, v.unordered);
}

void Describe(auto& io, LaunchEnd& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.launch_id, v.tallies);
}

void Describe(auto& io, Finding& v) {
  Describe(io, static_cast<Verdict&>(v));
  FieldsFrom<7>(io, v.is_error, v.launches);
}

void Describe(auto& io, SourceLine& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.file, v.line, v.text);
}

void Describe(auto& io, CaptureBegin& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id);
}

void Describe(auto& io, CaptureEnd& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.expected, v.reported);
}

void Describe(auto& io, ReturnAddresses& v) {
  Describe(io, static_cast<Event&>(v));
  FieldsFrom<2>(io, v.id, v.addresses, v.kernel);
}

}  // namespace devsan::trace
