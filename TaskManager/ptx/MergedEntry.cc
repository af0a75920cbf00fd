// docs/architecture.md, under "Merged launches", says why this entry cannot hang a card. Keep that argument true.

#include "ptx/MergedEntry.h"

#include "program/MergedLayout.h"
#include "ptx/Part.h"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace ceria::detail {

namespace {

using merged::Record;

/// A work-group that has waited for this long runs nothing, and fails the launch. Lower it while you change this file.
constexpr std::chrono::nanoseconds longest_wait = std::chrono::hours(24);
/// After so many polls, about 50 µs, a work-group naps between them.
constexpr unsigned eager_polls = 256;

/// The first warp takes a ticket, copies its record to shared memory, and waits for the task's predecessors.
constexpr const char* take_ticket = R"(
mov.u32 %ceria__me, %tid.x;
ld.param.u64 %ceria__table, [ceria__table];
ld.param.u64 %ceria__a, [ceria__options+{table_offset}];
add.u64 %ceria__table, %ceria__table, %ceria__a;
ld.param.u16 %ceria__x, [ceria__options+{chunks}];
setp.lt.u32 %ceria__fetches, %ceria__me, %ceria__x;
ld.param.u8 %ceria__x, [ceria__options+{is_timed}];
setp.ne.u32 %ceria__timed, %ceria__x, 0;
setp.ge.u32 %ceria__p, %ceria__me, 32;
@%ceria__p bra.uni ceria__start;

setp.eq.u32 %ceria__p, %ceria__me, 0;
mov.u32 %ceria__x, %ctaid.x;
ld.param.u8 %ceria__y, [ceria__options+{has_waits}];
setp.ne.and.u32 %ceria__q, %ceria__y, 0, %ceria__p;
@%ceria__q atom.relaxed.gpu.global.add.u32 %ceria__x, [%ceria__table], 1;
{keep_bases}
shfl.sync.idx.b32 %ceria__x, %ceria__x, 0, 31, -1;
mad.wide.u32 %ceria__a, %ceria__x, {ticket_size}, %ceria__table;
ld.global.nc.v2.u32 {{%ceria__x, %ceria__y}}, [%ceria__a+{first_ticket_at}];
@%ceria__p st.shared.u32 [ceria__group], %ceria__y;
@%ceria__p st.shared.u32 [ceria__left], 0;
mad.wide.u32 %ceria__a, %ceria__x, 1, %ceria__table;
ld.global.nc.v2.u32 {{%ceria__at, %ceria__end}}, [%ceria__a+{waits_at}];
{fetch_record}
{keep_record}
mad.lo.u32 %ceria__end, %ceria__end, {wait_size}, %ceria__at;
mad.lo.u32 %ceria__at, %ceria__me, {wait_size}, %ceria__at;

ceria__next_wait:
setp.ge.u32 %ceria__p, %ceria__at, %ceria__end;
@%ceria__p bra ceria__start;
mad.wide.u32 %ceria__a, %ceria__at, 1, %ceria__table;
ld.global.nc.v2.u32 {{%ceria__x, %ceria__y}}, [%ceria__a];
mad.wide.u32 %ceria__a, %ceria__x, 1, %ceria__table;
add.u32 %ceria__at, %ceria__at, 32 * {wait_size};
mov.u32 %ceria__polls, 0;
ceria__poll:
ld.{poll}.gpu.global.u32 %ceria__x, [%ceria__a];
setp.ge.u32 %ceria__p, %ceria__x, %ceria__y;
@%ceria__p bra ceria__awaited;
add.u32 %ceria__polls, %ceria__polls, 1;
setp.lt.u32 %ceria__p, %ceria__polls, {eager_polls};
@%ceria__p bra ceria__poll;
mov.u64 %ceria__b, %globaltimer;
setp.eq.u32 %ceria__p, %ceria__polls, {eager_polls};
@%ceria__p add.u64 %ceria__deadline, %ceria__b, {longest_wait};
mov.u32 %ceria__polls, {eager_polls};
nanosleep.u32 200;
setp.lt.u64 %ceria__p, %ceria__b, %ceria__deadline;
@%ceria__p bra ceria__poll;
trap;
ceria__awaited:
{acquire}
bra ceria__next_wait;
)";

/// Each thread works out its place in the task, and spare ones keep out of its kernel.
constexpr const char* start_task = R"(
ceria__start:
barrier.sync 0;
mov.u32 %ceria__me, %tid.x;
ld.shared.u16 %ceria__kept, [ceria__record+{kept}];
ld.shared.u16 %ceria__kernel, [ceria__record+{kernel}];
ld.shared.u16 %ceria__threads, [ceria__record+{threads}];
ld.shared.u16 %ceria__dimensions, [ceria__record+{dimensions}];
ld.shared.u32 %ceria__x, [ceria__record+{next_at}];
ld.shared.u32 %ceria__y, [ceria__group];
{read_places}
setp.ge.u32 %ceria__p, %ceria__me, %ceria__kept;
@%ceria__p ret;
setp.ne.and.u32 %ceria__p, %ceria__x, 0, %ceria__fetches;
@!%ceria__p bra ceria__fetched;
mad.wide.u32 %ceria__a, %ceria__x, 1, %ceria__table;
{fetch_record}
ceria__fetched:
setp.eq.and.u32 %ceria__p, %ceria__me, 0, %ceria__timed;
@!%ceria__p bra ceria__stamped;
ld.shared.u32 %ceria__x, [ceria__record+{counter_at}];
mad.wide.u32 %ceria__a, %ceria__x, 1, %ceria__table;
mov.u64 %ceria__b, %globaltimer;
not.b64 %ceria__b, %ceria__b;
red.relaxed.gpu.global.max.u64 [%ceria__a+{inverted_start}], %ceria__b;
ceria__stamped:
mov.u32 %ceria__tid0, %ceria__me;
mov.u32 %ceria__tid1, 0;
mov.u32 %ceria__tid2, 0;
setp.ge.u32 %ceria__q, %ceria__me, %ceria__threads;
setp.eq.u32 %ceria__p, %ceria__ntid0, %ceria__threads;
@%ceria__p bra.uni ceria__placed;
div.u32 %ceria__x, %ceria__me, %ceria__ntid0;
rem.u32 %ceria__tid0, %ceria__me, %ceria__ntid0;
div.u32 %ceria__tid2, %ceria__x, %ceria__ntid1;
rem.u32 %ceria__tid1, %ceria__x, %ceria__ntid1;
ceria__placed:
{find_spare}
@%ceria__q bra ceria__leave_together;
ceria__cases: .branchtargets {labels};
brx.idx.uni %ceria__kernel, ceria__cases;
)";

/// Where threads may leave before others reach a barrier, they must really exit, so each counts itself out and the last
/// tells the task's successors. Any other group meets at a barrier, and can then go on to another task.
constexpr const char* end_task = R"(
ceria__leave_alone:
ld.shared.u32 %ceria__at, [ceria__record+{counter_at}];
setp.eq.u32 %ceria__p, %ceria__at, 0;
@%ceria__p ret;
ld.shared.u16 %ceria__y, [ceria__record+{threads}];
atom.acq_rel.cta.shared.add.u32 %ceria__x, [ceria__left], 1;
add.u32 %ceria__x, %ceria__x, 1;
setp.ne.u32 %ceria__p, %ceria__x, %ceria__y;
@%ceria__p ret;
{publish}
ret;

ceria__leave_together:
ld.shared.v2.u32 {{%ceria__at, %ceria__end}}, [ceria__record+{counter_at}];
or.b32 %ceria__x, %ceria__at, %ceria__end;
setp.eq.u32 %ceria__p, %ceria__x, 0;
@%ceria__p ret;
barrier.sync 0;
mov.u32 %ceria__me, %tid.x;
setp.ne.u32 %ceria__p, %ceria__at, 0;
setp.eq.and.u32 %ceria__p, %ceria__me, 0, %ceria__p;
@!%ceria__p bra ceria__published;
{publish}
ceria__published:
setp.eq.u32 %ceria__p, %ceria__end, 0;
@%ceria__p ret;
{keep_record}
bra.uni ceria__start;
)";

constexpr const char* merged_module = R"(.version {version}
.target {target}
.address_size 64
.extern .shared .align 128 .b8 ceria__shared[];
{declarations}
{linkage}.entry {name}({parameters}) .maxntid {most_threads}, 1, 1 {{
.shared .align 16 .b8 ceria__record[{record_bytes}];
.shared .align 8 .b64 ceria__bases[{bases}];
.shared .align 4 .b32 ceria__group;
.shared .align 4 .b32 ceria__left;
.local .align 128 .b8 ceria__local[{stack_bytes}];
.reg .pred %ceria__p, %ceria__q, %ceria__fetches, %ceria__timed;
.reg .b32 %ceria__me, %ceria__x, %ceria__y, %ceria__at, %ceria__end, %ceria__polls, %ceria__chunk<4>;
.reg .b32 %ceria__tid<3>, %ceria__ntid<3>, %ceria__ctaid<3>, %ceria__nctaid<3>, %ceria__offset<3>, %ceria__dimensions;
.reg .b32 %ceria__global<3>, %ceria__kept, %ceria__kernel, %ceria__threads;
.reg .b64 %ceria__table, %ceria__a, %ceria__b, %ceria__deadline;
{take_ticket}{start_task}{cases}{end_task}}}
)";

/// Of the record at `%ceria__a`. The next one of a chain is fetched before a task and kept after it, to hide the delay.
constexpr const char* fetch_record = R"(mad.wide.u32 %ceria__a, %ceria__me, 16, %ceria__a;
@%ceria__fetches ld.global.nc.v4.u32 {%ceria__chunk0, %ceria__chunk1, %ceria__chunk2, %ceria__chunk3}, [%ceria__a];)";
constexpr const char* keep_record = R"(mov.u32 %ceria__x, ceria__record;
mad.lo.u32 %ceria__x, %ceria__me, 16, %ceria__x;
@%ceria__fetches st.shared.v4.u32 [%ceria__x], {%ceria__chunk0, %ceria__chunk1, %ceria__chunk2, %ceria__chunk3};)";

/// Each base is kept less its number, which a pointer in a row has in its top bits.
std::string keep_bases() {
    std::string text = "@%ceria__p st.shared.u64 [ceria__bases], 0;\n";
    for (std::uint64_t base = 1; base <= merged::most_bases; ++base) {
        text += fmt::format(R"(ld.param.u64 %ceria__b, [ceria__base{}];
sub.u64 %ceria__b, %ceria__b, {};
@%ceria__p st.shared.u64 [ceria__bases+{}], %ceria__b;
)",
                            base, base << merged::base_shift, 8 * base);
    }
    return text;
}

/// `pattern` for each dimension.
std::string in_each_dimension(const char* pattern) {
    std::string text;
    for (std::size_t d = 0; d < 3; ++d) {
        text += fmt::format(
            fmt::runtime(pattern), fmt::arg("d", d), fmt::arg("bits", merged::TicketEntry::bits_a_dimension),
            fmt::arg("local", offsetof(Record, local) + 2 * d), fmt::arg("groups", offsetof(Record, groups) + 2 * d),
            fmt::arg("global", offsetof(Record, global) + 4 * d), fmt::arg("offset", offsetof(Record, offset) + 4 * d));
    }
    return text;
}

/// From PTX 8.6 on Hopper, a fence can acquire alone. Before that each poll must, which empties its core's cache.
bool has_acquiring_fence(const MergePart& newest) {
    return newest.version >= "8.6" && number_in(std::string_view(newest.target).substr(3)) >= 90;
}

std::string ticket_text(const MergePart& newest) {
    using merged::Options;
    const bool has_fence = has_acquiring_fence(newest);
    return fmt::format(
        take_ticket, fmt::arg("table_offset", offsetof(Options, table_offset)),
        fmt::arg("chunks", offsetof(Options, chunks)), fmt::arg("has_waits", offsetof(Options, has_waits)),
        fmt::arg("is_timed", offsetof(Options, is_timed)), fmt::arg("keep_bases", keep_bases()),
        fmt::arg("ticket_size", sizeof(merged::TicketEntry)), fmt::arg("first_ticket_at", merged::first_ticket_at),
        fmt::arg("waits_at", offsetof(Record, waits_at)), fmt::arg("wait_size", sizeof(merged::Wait)),
        fmt::arg("fetch_record", fetch_record), fmt::arg("keep_record", keep_record),
        fmt::arg("longest_wait", longest_wait.count()), fmt::arg("eager_polls", eager_polls),
        fmt::arg("poll", has_fence ? "relaxed" : "acquire"),
        fmt::arg("acquire", has_fence ? "fence.acquire.gpu;" : ""));
}

std::string start_text(const std::vector<std::string>& labels) {
    const std::string read_places = in_each_dimension(R"(bfe.u32 %ceria__ctaid{d}, %ceria__y, {d} * {bits}, {bits};
ld.shared.u16 %ceria__ntid{d}, [ceria__record+{local}];
ld.shared.u16 %ceria__nctaid{d}, [ceria__record+{groups}];
ld.shared.u32 %ceria__offset{d}, [ceria__record+{offset}];
ld.shared.u32 %ceria__global{d}, [ceria__record+{global}];
)");
    const std::string find_spare =
        in_each_dimension(R"(mad.lo.u32 %ceria__x, %ceria__ctaid{d}, %ceria__ntid{d}, %ceria__tid{d};
setp.ge.or.u32 %ceria__q, %ceria__x, %ceria__global{d}, %ceria__q;
)");
    return fmt::format(
        start_task, fmt::arg("kernel", offsetof(Record, kernel)), fmt::arg("threads", offsetof(Record, threads)),
        fmt::arg("kept", offsetof(Record, kept)), fmt::arg("dimensions", offsetof(Record, dimensions)),
        fmt::arg("counter_at", offsetof(Record, counter_at)), fmt::arg("next_at", offsetof(Record, next_at)),
        fmt::arg("inverted_start", offsetof(merged::Counter, inverted_start)), fmt::arg("fetch_record", fetch_record),
        fmt::arg("read_places", read_places), fmt::arg("find_spare", find_spare),
        fmt::arg("labels", fmt::join(labels, ", ")));
}

std::string end_text() {
    const std::string publish = fmt::format(R"(mad.wide.u32 %ceria__a, %ceria__at, 1, %ceria__table;
@%ceria__timed mov.u64 %ceria__b, %globaltimer;
@%ceria__timed red.relaxed.gpu.global.max.u64 [%ceria__a+{}], %ceria__b;
red.release.gpu.global.add.u32 [%ceria__a], 1;)",
                                            offsetof(merged::Counter, end));
    return fmt::format(end_task, fmt::arg("counter_at", offsetof(Record, counter_at)),
                       fmt::arg("threads", offsetof(Record, threads)), fmt::arg("publish", publish),
                       fmt::arg("keep_record", keep_record));
}

std::string parameters_for(Api api) {
    const char* const pointer = api == Api::opencl ? ".param .u64 .ptr .global .align 1" : ".param .u64";
    std::string text = fmt::format("{} ceria__table", pointer);
    for (std::size_t base = 1; base <= merged::most_bases; ++base)
        text += fmt::format(", {} ceria__base{}", pointer, base);
    text += fmt::format(", .param .align 8 .b8 ceria__options[{}]", sizeof(merged::Options));
    return api == Api::opencl ? text + ", .param .u64 .ptr .shared .align 128 ceria__room" : text;
}

} // namespace

std::string merged_ptx(std::span<const MergePart* const> parts, Api api) {
    std::string declarations;
    std::string cases;
    std::vector<std::string> labels;
    for (const MergePart* part : parts) {
        const std::string& label = labels.emplace_back(fmt::format("ceria__case{}", labels.size()));
        declarations += boost::replace_all_copy(part->declarations, part_prefix, label + "_");
        cases += fmt::format("{}: {{\n{}}}\n", label, boost::replace_all_copy(part->code, part_prefix, label + "_"));
    }
    const MergePart& newest = *std::ranges::max(parts, {}, &MergePart::version);
    return fmt::format(
        merged_module, fmt::arg("version", newest.version), fmt::arg("target", newest.target),
        fmt::arg("declarations", declarations), fmt::arg("linkage", api == Api::cuda ? ".visible " : ""),
        fmt::arg("name", merged::entry_name), fmt::arg("parameters", parameters_for(api)),
        fmt::arg("most_threads", newest.is_heavy ? merged::most_heavy_threads : merged::most_threads),
        fmt::arg("stack_bytes", std::max(1U, std::ranges::max(parts, {}, &MergePart::stack_bytes)->stack_bytes)),
        fmt::arg("record_bytes", Record::most_bytes), fmt::arg("bases", merged::most_bases + 1),
        fmt::arg("take_ticket", ticket_text(newest)), fmt::arg("start_task", start_text(labels)),
        fmt::arg("cases", cases), fmt::arg("end_task", end_text()));
}

} // namespace ceria::detail
