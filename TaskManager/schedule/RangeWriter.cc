#include "schedule/RangeWriter.h"

#include "check/Inspection.h"
#include "graph/Overlaps.h"

#include <algorithm>

namespace ceria::detail {

namespace {

std::span<const std::byte> identity_of(const Access& access) {
    return {static_cast<const std::byte*>(access.particulars->reducer->identity()), access.type->size};
}

/// Under `Config::check`, the host bytes that stand in for a range. The task has nothing to do with the Directory then.
std::span<std::byte> shadow_of(const Task& task, const Binding::Range& range) {
    return task.inspection() == nullptr ? std::span<std::byte>() : task.inspection()->guarded_shadow(range.carrier);
}

/// Whether the kernel gets memory that is the task's own, in place of the program's bytes.
bool is_private(const Task& task, const Listing& listing, const Binding::Range& range) {
    const Access& access = task.accesses[range.carrier];
    return task.has_extras && (access.mode == Mode::reduce || !access.is_ordered() || !shadow_of(task, range).empty() ||
                               listing.stand_ins.has(range.carrier));
}

/// Where the finder has the copy that a stand-in is packed from.
std::size_t index_of_stood_for(const Listing& listing, std::size_t stand_in) {
    return listing.binding.copies + listing.folds.size() + stand_in;
}

/// Null unless the range is an express task's, and so is in its Buffer's home.
Copy* express_home(const Access& access) {
    return access.first == nullptr ? access.space->home : nullptr;
}

/// For the private copy of a task's reduction with that index.
Use use_for_reduction(std::size_t index) {
    return static_cast<Use>(static_cast<std::size_t>(Use::reduce) + index % reduce_uses);
}

/// For `FoldWriter::join`.
std::uint64_t last_writer_of(const Access& reduction) {
    if (reduction.first == nullptr) return reduction.particulars->reduced_by;
    std::uint64_t serial = reduction.first->residence.written_by;
    for_each_segment(reduction, [&](const Segment& segment) {
        if (segment.residence.written_by != serial) serial = 0;
    });
    return serial;
}

DeviceAddress host_address_of(const Task& task, const Listing& listing, const Binding::Range& range) {
    const Access& access = task.accesses[range.carrier];
    if (access.bytes == 0) return {};
    if (access.mode == Mode::scratch || listing.stand_ins.has(range.carrier))
        return {0, address_of(task.scratch_at(range.carrier))};
    if (const std::span<std::byte> shadow = shadow_of(task, range); !shadow.empty())
        return {0, address_of(&shadow[Inspection::guard_bytes])};
    return {0, access.mode == Mode::reduce ? address_of(access.particulars->copies->at(0)) : access.begin()};
}

} // namespace

/// As `give_memory`, if each of the task's ranges is in one copy on the device, and nowhere else there.
inline bool RangeWriter::use_sole_holders(const Task& task, const Listing& listing) {
    if (in_place_ || (task.has_extras && (task.has_reductions() || task.inspection() != nullptr ||
                                          task.has_overlaps() || !listing.stand_ins.is_empty())))
        return false;
    const Access* const accesses = task.accesses.data();
    DeviceAddress* address = addresses_.data();
    for (const Binding::Range& range : listing.binding.ranges) {
        const Access& access = accesses[range.carrier];
        if (!access.is_ordered()) return false;
        const Copy* const copy = Directory::sole_holder(access, range.least_alignment, device_);
        if (copy == nullptr) return false;
        *address++ = copy->allocation.address + (access.begin() - copy->begin);
    }
    begin_step(task, listing.after);
    for (const Binding::Range& range : listing.binding.ranges) {
        const Access& access = accesses[range.carrier];
        Copy& copy = *access.first->residence.holders.front();
        if (copy.used_at != list().number) finder_.pin(copy);
        if (access.writes && range.owns_copy) note_written(task, access, copy);
    }
    return true;
}

/// As `give_memory`, for a task whose ranges are in their Buffers' homes. After a false, that one must try.
[[gnu::always_inline]] inline bool RangeWriter::give_express_memory(const Task& task, const Listing& listing) {
    if (task.has_extras) {
        stand_ins_.clear();
        reductions_.clear();
    }
    const Access* const accesses = task.accesses.data();
    const std::uint64_t number = list().number;
    DeviceAddress* address = addresses_.data();
    for (const Binding::Range& range : listing.binding.ranges) {
        const Access& access = accesses[range.carrier];
        if (access.is_ordered()) {
            Copy& home = *access.space->home;
            if (home.used_at != number) finder_.pin(home);
            *address = home.allocation.address + (access.begin() - home.begin);
        }
        const bool is_plain = access.is_ordered() && (!access.has_particulars() ||
                                                      (access.mode != Mode::reduce && !access.may_have_stand_in()));
        if (!is_plain && !give_own_memory(task, listing, range, *address)) return false;
        ++address;
    }
    begin_step(task, listing.after);
    if (task.has_extras && !stand_ins_.empty()) add_packs(listing);
    return true;
}

bool RangeWriter::place(Task& task, const Listing& listing) {
    if (addresses_.size() != listing.binding.ranges.size()) addresses_.resize(listing.binding.ranges.size());
    return (task.node.is_express ? give_express_memory(task, listing) : use_sole_holders(task, listing)) ||
           give_memory(task, listing);
}

bool RangeWriter::place_and_pin(Task& task, const Listing& listing, std::vector<Copy*>& pins) {
    addresses_.resize(listing.binding.ranges.size());
    if (!give_memory(task, listing)) return false;
    for (std::size_t copy = 0; copy < listing.binding.copies; ++copy) ++pins.emplace_back(&finder_[copy])->pins;
    return true;
}

/// For an express task's scratch memory, reduction or stand-in. It replaces `address`, which is that of any bytes that
/// the range names.
bool RangeWriter::give_own_memory(const Task& task, const Listing& listing, const Binding::Range& range,
                                  DeviceAddress& address) {
    const Access& access = task.accesses[range.carrier];
    if (!range.owns_copy || (!access.is_ordered() && access.mode != Mode::scratch)) return false;
    const bool is_reduction = access.mode == Mode::reduce;
    const std::optional<Allocation> own =
        is_reduction ? finder_.take_private(use_for_reduction(reductions_.size()), access.bytes,
                                            std::max<std::uint64_t>(range.least_alignment, access.type->alignment))
                     : finder_.take_private(Use::scratch, access.extent(), listing.binding.alignment);
    if (!own) return false;
    bytes_.scratch += own->bytes;
    if (is_reduction) {
        copies_.fill(own->address, access.bytes, own->padding, identity_of(access));
        reductions_.push_back({&access, task.node.serial, listing.folds[reductions_.size()], address, own->address});
    } else if (access.is_ordered()) {
        stand_ins_.emplace_back(access, own->address, address);
    }
    address = own->address;
    return true;
}

/// Begins the task's step, and brings each range to a place where the kernel can use it. Returns as `place` does.
[[gnu::noinline]] bool RangeWriter::give_memory(Task& task, const Listing& listing) {
    if (!in_place_ && !find_copies(task, listing)) return false;
    const bool has_stand_ins = !listing.stand_ins.is_empty();
    if (task.has_scratch() || has_stand_ins) {
        task.extras->scratch.is_used = true;
        if (in_place_) make_scratch(task, Scratch::Copier::device);
        bytes_.scratch += Scratch::bytes_for(task.arguments());
    }
    begin_step(task, listing.after);
    if (in_place_) {
        use_host_memory(task);
        for (std::size_t i = 0; i < addresses_.size(); ++i)
            addresses_[i] = host_address_of(task, listing, listing.binding.ranges[i]);
    } else {
        use_copies(task, listing);
    }
    if (has_stand_ins || !listing.folds.empty()) note_own_memory(task, listing);
    if (has_stand_ins) add_packs(listing);
    return true;
}

/// Fills `stand_ins_` and `reductions_`, once the task's ranges have their addresses.
[[gnu::noinline]] void RangeWriter::note_own_memory(const Task& task, const Listing& listing) {
    const Binding& binding = listing.binding;
    stand_ins_.clear();
    reductions_.clear();
    for (std::size_t i = 0; i < binding.ranges.size(); ++i) {
        const Access& access = task.accesses[binding.ranges[i].carrier];
        if (access.is_reduction() && !listing.folds.empty()) {
            const std::size_t fold = reductions_.size();
            const DeviceAddress target = finder_[binding.copies + fold].at(access.begin());
            reductions_.push_back({&access, task.node.serial, listing.folds[fold], target, addresses_[i]});
        } else if (binding.ranges[i].owns_copy && listing.stand_ins.has(binding.ranges[i].carrier)) {
            const std::size_t copy = index_of_stood_for(listing, stand_ins_.size());
            stand_ins_.emplace_back(access, addresses_[i],
                                    in_place_ ? DeviceAddress(0, access.begin()) : finder_[copy].at(access.begin()));
        }
    }
}

inline Demand RangeWriter::demand_of(const Task& task, const Access& access, std::uint32_t least_alignment) const {
    // What is not written back must not come between the outputs that are.
    const bool stays = access.space != nullptr && access.space->tenure == Tenure::owned;
    const Use use = !access.writes ? Use::read : access.reads ? Use::update : stays ? Use::scratch : Use::write;
    return {access.region(),
            access.first,
            &graph_.memory_of(task, access),
            access.space,
            use,
            least_alignment,
            access.is_pitched() ? Demand::Rows::as_on_host : Demand::Rows::packed};
}

/// For bytes that only Ceria's own kernels touch: a fold's target, which is packed, or those of a stand-in.
void RangeWriter::want(std::size_t index, const Task& task, const Access& access, std::uint32_t least_alignment) {
    if (Copy* const home = express_home(access)) return finder_.want(index, *home);
    Demand demand = demand_of(task, access, least_alignment);
    if (demand.region.has_gaps() && access.mode != Mode::reduce) demand.rows = Demand::Rows::as_on_host;
    finder_.want(index, demand);
}

/// The finder gets the ranges that own a copy, then the targets of the task's folds, and then the bytes that its
/// stand-ins stand for.
inline bool RangeWriter::find_copies(Task& task, const Listing& listing) {
    finder_.begin(index_of_stood_for(listing, listing.stand_ins.carriers().size()));
    std::size_t reductions = 0;
    for (const Binding::Range& range : listing.binding.ranges) {
        if (!range.owns_copy) continue;
        const Access& access = task.accesses[range.carrier];
        if (is_private(task, listing, range)) {
            want_own_copy(task, range, reductions);
        } else if (Copy* const home = express_home(access)) {
            finder_.want(range.copy, *home);
        } else if (access.is_aliased()) {
            want_aliased(task, listing.binding, range);
        } else if (Copy* const copy = Directory::sole_holder(access, range.least_alignment, device_)) {
            finder_.want(range.copy, *copy);
        } else if (task.node.reads_loosely && !access.writes) {
            want_loose_read(task, range);
        } else {
            finder_.want(range.copy, demand_of(task, access, range.least_alignment));
        }
    }
    if (!listing.folds.empty()) want_targets(task, listing.binding.copies);
    if (!listing.stand_ins.is_empty()) want_stood_for(task, listing);
    return finder_.commit(listing.binding.alignment);
}

[[gnu::noinline]] void RangeWriter::want_loose_read(Task& task, const Binding::Range& range) {
    const Access& access = task.accesses[range.carrier];
    if (Copy* const copy = Directory::common_holder(access, range.least_alignment, device_))
        return finder_.want(range.copy, *copy);
    Graph::make_reads_whole(task);
    finder_.want(range.copy, demand_of(task, access, range.least_alignment));
}

/// Of the ranges that alias each other, the one that starts first asks for a copy with room for them all.
[[gnu::noinline]] void RangeWriter::want_aliased(const Task& task, const Binding& binding,
                                                 const Binding::Range& range) {
    const Access& access = task.accesses[range.carrier];
    const Region hull = hull_of_aliases(task, range.carrier);
    const Binding::Range* first = &range;
    std::uint32_t alignment = 1;
    for (const Binding::Range& other : binding.ranges) {
        const Access& alias = task.accesses[other.carrier];
        if (!other.owns_copy || !alias.is_aliased() || alias.particulars->leader != access.particulars->leader)
            continue;
        alignment = std::max(alignment, other.alignment);
        if (std::pair(alias.begin(), &other) < std::pair(task.accesses[first->carrier].begin(), first)) first = &other;
    }
    if (first != &range) return finder_.want_same(range.copy, first->copy);
    Demand demand = demand_of(task, access, alignment);
    demand.use = Use::update;
    demand.reach = hull.end();
    if (demand.region.end() != hull.end()) demand.rows = Demand::Rows::as_on_host;
    finder_.want(range.copy, demand);
}

[[gnu::noinline]] void RangeWriter::want_stood_for(const Task& task, const Listing& listing) {
    for (std::size_t i = 0; const std::uint32_t carrier : listing.stand_ins.carriers())
        want(index_of_stood_for(listing, i++), task, task.accesses[carrier], 1);
}

void RangeWriter::want_targets(const Task& task, std::size_t index) {
    for (const Access& access : task.accesses) {
        if (access.is_reduction()) want(index++, task, access, access.type->alignment);
    }
}

void RangeWriter::want_own_copy(const Task& task, const Binding::Range& range, std::size_t& reductions) {
    const Access& access = task.accesses[range.carrier];
    if (const std::span<std::byte> shadow = shadow_of(task, range); !shadow.empty())
        return finder_.want(range.copy,
                            {.region = {access.begin() - Inspection::guard_bytes, shadow.size()}, .use = Use::update});
    Use use = access.mode == Mode::scratch || access.is_ordered() ? Use::scratch : Use::read;
    if (access.is_reduction()) use = use_for_reduction(reductions++);
    finder_.want(range.copy, {.region = {access.begin(), access.extent()}, .use = use});
}

[[gnu::always_inline]] inline void RangeWriter::begin_step(const Task& task, std::span<const CommandNumber> after) {
    commands_.begin_step();
    commands_.follow(after);
    if (task.node.unfinished != 0 || task.has_reductions()) list().follows_tasks = true;
    if (commands_.has_moves()) follow_moves(task);
}

[[gnu::noinline]] void RangeWriter::follow_moves(const Task& task) {
    for (const Access& access : task.accesses) {
        if (access.mode == Mode::reduce) continue;
        for_each_segment(access, [&](const Segment& segment) { copies_.follow_moves(segment); });
    }
}

/// All that the task reads is brought first, since an output that overlaps it would hide where its value is.
[[gnu::always_inline]] inline void RangeWriter::use_copies(const Task& task, const Listing& listing) {
    boost::container::small_vector<std::pair<const Access*, Copy*>, inline_accesses> outputs;
    const auto read = [&](const Access& access, std::size_t copy) {
        if (access.reads && !finder_.is_full(copy)) supply(task, access, finder_[copy]);
        if (access.writes) outputs.emplace_back(&access, &finder_[copy]);
    };
    DeviceAddress* address = addresses_.data();
    for (const Binding::Range& range : listing.binding.ranges) {
        const Access& access = task.accesses[range.carrier];
        if (!range.owns_copy) {
            *address++ = access.bytes == 0 ? DeviceAddress() : finder_[range.copy].at(access.begin());
            continue;
        }
        Copy& copy = finder_[range.copy];
        *address++ = copy.at(access.begin());
        is_private(task, listing, range) ? use_own_copy(task, listing, range, copy) : read(access, range.copy);
    }
    for (std::size_t i = 0; const std::uint32_t carrier : listing.stand_ins.carriers())
        read(task.accesses[carrier], index_of_stood_for(listing, i++));
    for (const auto& [access, copy] : outputs) note_written(task, *access, *copy);
}

void RangeWriter::use_own_copy(const Task& task, const Listing& listing, const Binding::Range& range, Copy& copy) {
    const Access& access = task.accesses[range.carrier];
    if (const std::span<std::byte> shadow = shadow_of(task, range); !shadow.empty()) {
        copies_.upload(copy, shadow.data());
        copies_.download(shadow.data(), copy);
        bytes_.count(2 * shadow.size());
    } else if (access.mode == Mode::reduce) {
        copies_.fill(copy.allocation.address, access.bytes, copy.allocation.padding, identity_of(access));
        if (!listing.folds.empty()) return;
        copies_.download(access.particulars->copies->at(0), copy);
        bytes_.count(access.bytes);
    } else if (access.mode != Mode::scratch && !access.is_ordered()) {
        copies_.upload(copy, access.data);
    }
}

/// Brings what the step reads to the copy, and notes that what it writes is only there.
[[gnu::always_inline]] inline void RangeWriter::use(const Task& task, const Access& access, std::size_t copy) {
    if (access.reads && !finder_.is_full(copy)) supply(task, access, finder_[copy]);
    if (access.writes) note_written(task, access, finder_[copy]);
}

[[gnu::always_inline]] inline void RangeWriter::note_written(const Task& task, const Access& access, Copy& copy) {
    for_each_segment(access, [&](Segment& segment) {
        directory_.write(segment, copy, task.node.serial);
        if (!segment.is_written_back()) return;
        bytes_.has_some_for_host = true;
        if (segment.writer != &task) return;
        bytes_.count(segment.bytes());
        bytes_.expected_downloads += segment.bytes();
    });
}

[[gnu::noinline]] void RangeWriter::supply(const Task& task, const Access& access, Copy& copy) {
    for_each_segment(access, [&](Segment& segment) {
        const std::uint64_t bytes = copies_.supply(segment, copy);
        bytes_.count(bytes);
        if (bytes == 0) return;
        if (segment.tenure == Tenure::lent && !has_evicted_) late_ends_.note_upload(segment.begin);
        if (!list().is_traced) return;
        const auto argument =
            task.bundle() != nullptr ? 0 : static_cast<std::uint32_t>(&access - task.accesses.data() + 1);
        prefetch_ahead(list().supplies);
        list().supplies.push_back({&task, segment.begin, segment.end - segment.begin, bytes, argument,
                                   access.mode == Mode::inout, segment.tenure == Tenure::lent});
    });
}

void RangeWriter::use_host_memory(const Task& task) {
    if (task.has_shadows()) return;
    for (const Access& access : task.accesses) {
        if (access.is_reduction()) {
            copies_.fill({0, address_of(access.particulars->copies->at(0))}, access.bytes, 0, identity_of(access));
        } else if (access.writes) {
            for_each_segment(access, [&](Segment& segment) {
                directory_.forget(segment.residence);
                segment.residence.home_after = list().number;
                segment.residence.source = device_;
            });
        }
    }
}

/// They take the place of the task's step, and the next step follows them.
[[gnu::noinline]] void RangeWriter::add_packs(const Listing& listing) {
    CommandEdges packs;
    for (const Pack& pack : stand_ins_) {
        if (pack.access->reads) packs.push_back(packs_.add(*listing.stand_ins.packer, pack));
    }
    if (packs.empty()) return;
    commands_.begin_step();
    for (const CommandIndex pack : packs) commands_.follow(pack);
}

[[gnu::noinline]] void RangeWriter::add_unpacks(Task& task, const Listing& listing, CommandIndex launch) {
    commands_.begin_step();
    commands_.follow(launch);
    for (const Pack& pack : stand_ins_) {
        if (!pack.access->writes) continue;
        const CommandIndex unpack = packs_.add(*listing.stand_ins.packer, pack.reversed());
        task.node.commands.push_back(commands_.number_of(unpack));
    }
}

void RangeWriter::add_folds(Task& task, const Listing& listing, CommandIndex launch) {
    Folding& folding = task.extras->folding;
    folding.commands = static_cast<std::uint32_t>(listing.folds.size());
    for (std::size_t target = listing.binding.copies; const FoldWriter::Reduction& reduction : reductions_) {
        const Access& access = *reduction.access;
        commands_.begin_step();
        commands_.follow(launch);
        std::optional<CommandIndex> fold = folds_.join(reduction, last_writer_of(access));
        if (!fold) {
            if (folding.unfolded != 0 || task.node.is_express) commands_.follow(span_of(folding.after));
            for_each_segment(access, [&](const Segment& segment) { copies_.follow_moves(segment); });
        }
        if (!task.node.is_express) use(task, access, target++);
        task.node.commands.push_back(commands_.number_of(fold ? *fold : folds_.add(reduction)));
    }
}

bool RangeWriter::stock(const Demand& demand, const std::function<bool(const Segment&)>& is_wanted) {
    finder_.begin(1);
    finder_.want(0, demand);
    if (!finder_.commit(widest_alignment)) return false;
    commands_.begin_step();
    for_each_segment(*demand.first, demand.region, [&](const Segment& segment) { copies_.follow_moves(segment); });
    for_each_segment(*demand.first, demand.region, [&](Segment& segment) {
        if (is_wanted(segment)) bytes_.count(copies_.supply(segment, finder_[0]));
    });
    return true;
}

const command::Replay* RangeWriter::add_replay(Task& task, ReplayWriter& replays) {
    const Bundle& bundle = *task.bundle();
    const bool has_table = !in_place_ && replays.table_bytes() != 0;
    const bool has_scratch = replays.scratch_bytes() != 0;
    const std::size_t table = bundle.areas.size() + (has_scratch ? 1 : 0);
    role::Replay::Loop* const loop = task.loop();
    const bool is_batch = loop != nullptr && loop->tally.most > 1 && replays.may_repeat();
    const std::size_t tally = table + (has_table ? 1 : 0);
    finder_.begin(in_place_ ? 0 : tally + (is_batch ? 1 : 0));
    for (std::size_t i = 0; !in_place_ && i < bundle.areas.size(); ++i) {
        Demand demand = demand_of(task, task.accesses[bundle.areas[i].first_part], replays.least_alignment(i));
        if (bundle.areas[i].has_gaps) {
            demand.rows = Demand::Rows::as_on_host;
            demand.reach = bundle.areas[i].region.end();
        } else {
            demand.region = bundle.areas[i].region;
        }
        demand.use = Use::update;
        finder_.want(i, demand);
    }
    if (has_scratch && !in_place_) finder_.want(table - 1, {.region = {0, replays.scratch_bytes()}, .use = Use::write});
    if (has_table) finder_.want(table, {.region = {0, replays.table_bytes()}});
    if (is_batch) finder_.want(tally, {.region = {0, sizeof(RoundTally)}});
    if (!finder_.commit(replays.alignment(), true)) return nullptr;
    std::byte* const host_scratch = has_scratch && in_place_ ? make_scratch(task, replays.scratch_bytes()) : nullptr;
    bytes_.scratch += replays.scratch_bytes();

    begin_step(task, task.node.followed_commands());
    addresses_.clear();
    if (in_place_) use_host_memory(task);
    for (std::size_t i = 0; !in_place_ && i < bundle.areas.size(); ++i) {
        const Bundle::Area& area = bundle.areas[i];
        addresses_.push_back(finder_[i].at(area.region.begin));
        for (std::size_t part = area.first_part; part < area.end_part; ++part) use(task, task.accesses[part], i);
    }
    if (has_scratch)
        addresses_.push_back(in_place_ ? DeviceAddress(0, address_of(host_scratch))
                                       : finder_[table - 1].allocation.address);
    if (has_table) addresses_.push_back(finder_[table].allocation.address);
    const command::Replay& replay = replays.replay_at(addresses_);
    if (has_table && !replay.graph->table.empty()) copies_.upload_table(finder_[table], replay.graph->table);
    command::Replay& added = commands_.add<command::Replay>() = replay;
    if (is_batch) {
        copies_.upload(finder_[tally], reinterpret_cast<std::byte*>(&loop->tally));
        copies_.download(reinterpret_cast<std::byte*>(&loop->tally), finder_[tally]);
        added.batch = replays.batch_at(addresses_, loop->flag, finder_[tally].allocation.address);
    }
    return &added;
}

} // namespace ceria::detail
