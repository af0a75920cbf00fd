#include "schedule/DeviceRouter.h"

#include "graph/Bundle.h"
#include "graph/Cancellation.h"
#include "graph/Edges.h"
#include "schedule/Anchors.h"
#include "schedule/ReplayWriter.h"

#include <ceria/Error.h>

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace ceria::detail {

namespace {

/// The device that has a bundle's predecessors, or else some of its data, or else the first.
std::int16_t device_near(const Task& task, Places allowed) {
    if (task.node.chain >= 0 && (allowed & device_place(task.node.chain)) != 0) return task.node.chain;
    for (const Access& access : task.accesses) {
        for (const Copy* holder : access.first->residence.holders) {
            if ((allowed & device_place(holder->device)) != 0) return static_cast<std::int16_t>(holder->device);
        }
    }
    return static_cast<std::int16_t>(std::countr_zero(allowed));
}

/// A kernel of Ceria's own, in the language of the one that it serves. Null if `waiter` now waits for its build. Throws
/// if the device cannot run it.
Kernel* own_kernel(const KernelEntry& entries, std::optional<Api> api, DeviceProxy& proxy, Task& waiter,
                   Setback::Need need) {
    const KernelEntry& entry = *entries.for_api(api.value_or(Api::opencl));
    proxy.programs.retry(entry, waiter, need);
    const Binder* const binder = proxy.programs.binder_for(entry);
    if (binder == nullptr) {
        proxy.programs.await(entry, waiter);
        return nullptr;
    }
    if (const Signature& signature = binder->kernel().signature; !signature.is_rewritten)
        throw BuildError(
            fmt::format("Ceria's kernel {} cannot take offsets: {}", entry.function, signature.why_not_fused));
    return &binder->kernel();
}

/// Whether an argument, or a twin of it, is read from host memory for a by-value parameter.
bool feeds_a_value(const Task& task, const Binding& binding, std::size_t argument) {
    return binding.reads_values && std::ranges::any_of(binding.values, [&](const Binding::Value& value) {
               return value.argument == argument || task.accesses[value.argument].twin == argument;
           });
}

/// Whether the targets of a task's reductions fit in so many bytes, besides its ranges.
bool has_room_to_fold(const Task& task, const Binding& binding, std::uint64_t usable) {
    if (is_small_beside(usable, task, binding)) return true;
    std::uint64_t bytes = device_bytes_of(task, binding);
    for (const Access& access : task.accesses)
        bytes += access.is_reduction() ? round_up(access.bytes, binding.alignment) : 0;
    // Stand-ins that it could do without take at most the other half.
    return (task.extras->packer != nullptr ? 2 * bytes : bytes) <= usable;
}

/// Null if it cannot run as one there. Its members' programs are ready.
std::shared_ptr<ReplayWriter> bind_bundle(const Task& task, DeviceProxy& proxy, const ReplayWriter::OwnKernels& own) {
    Bundle& bundle = *task.bundle();
    const auto repeats = [&](const Task* member) { return proxy.binder_for(*member)->limits().repeats; };
    const ReplayWriter::Ways ways{proxy.fuses(), proxy.works_in_place(),
                                  std::ranges::all_of(bundle.one_of_each_command, repeats)};
    auto writer = std::make_shared<ReplayWriter>(bundle, ways, own, [&](const Task& member) -> const Binding& {
        return proxy.binder_for(member)->bind(member);
    });

    std::uint64_t bytes =
        round_up(writer->table_bytes(), writer->alignment()) + round_up(writer->scratch_bytes(), writer->alignment());
    bool fits = proxy.budget().could_hold(bytes);
    for (const Bundle::Area& area : bundle.areas) {
        if (is_anchored(task.accesses[area.first_part])) continue;
        bytes += round_up(area.region.width, writer->alignment());
        fits = fits && proxy.budget().could_hold(area.region.width);
    }
    fits = proxy.works_in_place() || (fits && bytes <= proxy.budget().usable());
    if (!fits || writer->obstacle() == ReplayWriter::Obstacle::for_good) bundle.is_unsuited = true;
    if (!fits || writer->obstacle() != ReplayWriter::Obstacle::none) return nullptr;
    const auto could_be_held = [&](const Bundle::Area& area) { return proxy.budget().could_hold(area.region.width); };
    bundle.may_be_joined = writer->suits_joined_form() && std::ranges::all_of(bundle.joined->areas, could_be_held);
    return writer;
}

} // namespace

Route DeviceRouter::route(Task& task) {
    Route route = Route::host;
    try {
        route = try_route(task);
    } catch (const Error&) {
        route = recover(task);
    }
    if (route == Route::listed) {
        task.node.stage = Node::Stage::running;
        if (graph_.has_had_failure()) Marks::clear_overwritten(task);
    } else if (route == Route::host && task.bundle() != nullptr) {
        task.node.device = Node::on_host;
    }
    return route;
}

[[gnu::always_inline]] inline Route DeviceRouter::try_route(Task& task) {
    if (is_closed_) {
        if (task.function != nullptr) return Route::host;
        throw error_in<DeviceError>(task,
                                    "the program is exiting and the drivers are gone: wait for it before `main` ends");
    }
    const bool is_bundle = task.bundle() != nullptr;
    if (task.kernel->is_copy && task.function != nullptr && !is_bundle) [[unlikely]] {
        if ((task.node.device = place_of_copy(task)) == Node::on_host) return Route::host;
    }
    if (roster_.holds_back(task) || !(is_bundle ? place_bundle(task) : place_task(task))) return Route::parked;
    const Node& node = task.node;
    if (node.device == Node::on_host) return Route::host;
    if (node.chain != node.device && task.node.wait_for_predecessors()) return Route::parked;
    return is_bundle ? list_bundle(task, *proxies_[node.device]) : list_task(task, *proxies_[node.device]);
}

/// Call it while the error is being handled.
Route DeviceRouter::recover(Task& task) {
    if (Bundle* const bundle = task.bundle()) {
        // The members that the error belongs to will meet it again.
        bundle->is_unsuited = true;
        return Route::host;
    }
    // A build that failed some time ago may succeed now.
    bool has_hope = false;
    for (std::size_t device = 0; device < proxies_.size(); ++device) {
        DeviceProxy& proxy = *proxies_[device];
        if ((roster_.allowed_for(task) & device_place(device)) != 0)
            has_hope = proxy.programs.retry(*proxy.entry_of(task), task, Setback::Need::vital) || has_hope;
    }
    if (!has_hope) {
        task.error = std::current_exception();
        return Route::host;
    }
    agenda_.push_back(&task);
    return Route::parked;
}

// Choosing the device.

[[gnu::always_inline]] inline bool DeviceRouter::place_task(Task& task) {
    Node& node = task.node;
    // A task that comes back from waiting for room, or for its predecessors, keeps its place.
    if (node.device >= 0 && !proxies_[node.device]->is_retired()) return true;
    if (!roster_.has_device_for(task)) {
        unplace(task);
        node.device = Node::on_host;
        return true;
    }
    if (node.device != Node::no_device) unplace(task);
    if (task.where.index != Where::any_index || (proxies_.size() == 1 && task.function == nullptr)) {
        node.device = static_cast<std::int16_t>(std::max(task.where.index, 0));
        return true;
    }
    const std::optional<Places> candidates = candidates_for(task);
    if (!candidates) return false;
    if (std::has_single_bit(*candidates) || task.is_empty) {
        node.device =
            *candidates == host_place ? Node::on_host : static_cast<std::int16_t>(std::countr_zero(*candidates));
        return true;
    }
    const std::optional<Placement::Choice> choice = placement_.choose(task, *candidates);
    // If it cannot follow its predecessors there, it is placed afresh once they have ended.
    if (!choice || (choice->worker != node.chain && node.wait_for_predecessors())) return false;
    node.device = choice->worker;
    placement_.book(task, *choice);
    return true;
}

/// A device that has the source, if the host lacks that or the device has the target too. Else the host. A copy with a
/// count keeps the rest of its target, so it goes to where that is, or is wanted.
[[gnu::noinline]] std::int16_t DeviceRouter::place_of_copy(const Task& task) const {
    std::int16_t place = Node::on_host;
    const Access& to = task.accesses[1];
    if (!task.accesses[0].is_ordered() || !to.is_ordered()) return place;
    if (const Residence& rest = to.first->residence; to.reads && !rest.is_zero) {
        const bool is_there = rest.is_stale && (roster_.allowed_for(task) & device_place(rest.source)) != 0;
        return is_there ? static_cast<std::int16_t>(rest.source) : place;
    }
    for_each_segment(task.accesses[0], [&](const Segment& segment) {
        for (const Copy* holder : segment.residence.holders) {
            const bool is_shorter =
                !directory_.is_home(segment) || Directory::holder_on(*to.first, holder->device) != nullptr;
            if (is_shorter && (roster_.allowed_for(task) & device_place(holder->device)) != 0)
                place = static_cast<std::int16_t>(holder->device);
        }
    });
    return place;
}

bool DeviceRouter::place_bundle(Task& task) {
    Bundle& bundle = *task.bundle();
    const Places allowed = roster_.allowed_for(bundle);
    // Several devices would gain more by sharing out its members. But a loop's would go through the host in each round.
    const bool is_shared_out = !std::has_single_bit(allowed) && !bundle.is_chain && task.loop() == nullptr;
    if (allowed == 0 ? !roster_.has_retired() : is_shared_out) bundle.is_unsuited = true;
    Node& node = task.node;
    if (allowed == 0 || bundle.is_unsuited || is_cancelled(task) ||
        (graph_.has_had_failure() && (Marks::cause_to_skip(task) || Marks::updates_kept_mark(task)))) {
        node.device = Node::on_host;
    } else if (node.device == Node::no_device || (allowed & device_place(node.device)) == 0) {
        node.device = device_near(task, allowed);
    }
    return true;
}

/// The places that can run the task, or nothing if it now waits for a build.
///
/// It always meets one device's build and checks, so that its errors do not depend on where it would have run. Only
/// lack of memory leaves it to its CPU function alone.
std::optional<Places> DeviceRouter::candidates_for(Task& task) {
    Places candidates = 0;
    DeviceProxy* building = nullptr;
    std::exception_ptr mistake;
    std::exception_ptr shortage;
    const Places allowed = roster_.allowed_for(task);
    for (std::size_t device = 0; device < proxies_.size(); ++device) {
        if ((allowed & device_place(device)) == 0) continue;
        if (!proxies_[device]->has_binder_for(task))
            proxies_[device]->programs.retry(*proxies_[device]->entry_of(task), task, Setback::Need::optional);
        try {
            if (Binder* binder = proxies_[device]->binder_for(task)) {
                binder->bind(task);
                candidates |= device_place(device);
            } else if (building == nullptr) {
                building = proxies_[device].get();
            }
        } catch (const OutOfMemory&) {
            if (!shortage) shortage = std::current_exception();
        } catch (const Error&) {
            if (!mistake) mistake = std::current_exception();
        }
    }
    if (candidates == 0 && building != nullptr) {
        building->programs.await(*building->entry_of(task), task);
        return std::nullopt;
    }
    if (candidates == 0 && (task.function == nullptr || (!shortage && task.booking.excluded == 0))) {
        std::rethrow_exception(shortage ? shortage : mistake);
    }
    return task.function == nullptr ? candidates : candidates | host_place;
}

void DeviceRouter::unplace(Task& task) {
    if (task.booking.cost != nullptr) placement_.unbook(task, agenda_);
    task.node.device = Node::no_device;
}

// Joining its list.

[[gnu::always_inline]] inline Route DeviceRouter::list_task(Task& task, DeviceProxy& proxy) {
    Binder* const binder = proxy.binder_or_await(task, task);
    if (binder == nullptr || !proxy.admits(task)) return Route::parked;
    try {
        const Binding& binding = binder->bind(task);
        if (binding.kernel->native == nullptr && !proxy.admits(task, binding.load, task.node.followed_commands()))
            return Route::parked;
        return list_bound(task, proxy, binding);
    } catch (const OutOfMemory&) {
        task.booking.excluded |= device_place(task.node.device);
        unplace(task);
        if (roster_.allowed_for(task) == 0 && task.function == nullptr) throw;
        agenda_.push_back(&task);
        return Route::parked;
    }
}

/// Fills `folds_` and `stand_ins_`. Returns false if the task now waits.
[[gnu::always_inline]] inline bool DeviceRouter::find_own_kernels(Task& task, DeviceProxy& proxy,
                                                                  const Binding& binding) {
    folds_.clear();
    stand_ins_.clear();
    return !task.has_extras || ((!task.has_reductions() || find_folds(task, proxy, binding)) &&
                                (task.extras->packer == nullptr || find_packer(task, proxy, binding)));
}

Route DeviceRouter::list_express(Task& task, DeviceProxy& proxy, const Binding& binding,
                                 std::span<const CommandNumber> after) {
    try {
        if (!find_own_kernels(task, proxy, binding)) return Route::parked;
        if (task.has_extras && ((task.has_reductions() && folds_.empty()) ||
                                (task.extras->packer != nullptr && !stand_ins_.has_all_of(task))))
            return Route::host;
        if (!proxy.add(task, {binding, stand_ins_, after, folds_})) return Route::parked;
    } catch (const Error&) {
        // The task will meet it again.
        return Route::host;
    }
    task.node.is_listed = true;
    task.node.stage = Node::Stage::running;
    return Route::listed;
}

[[gnu::always_inline]] inline Route DeviceRouter::list_bound(Task& task, DeviceProxy& proxy, const Binding& binding) {
    if (task.is_empty) return Route::host;
    if (!find_own_kernels(task, proxy, binding)) return Route::parked;
    // An inspection reads the host's bytes, which the program's own queues leave stale.
    const bool is_inspected = task.inspection() != nullptr;
    // With one device that has evicted nothing, whatever the host lacks is there.
    const bool is_at_hand = !binding.reads_values && !is_inspected && proxies_.size() == 1 && !proxy.has_evicted();
    const auto has_values = [&](std::size_t argument) {
        return is_inspected || feeds_a_value(task, binding, argument);
    };
    if ((!is_at_hand && !gather(task, proxy, has_values)) || (task.has_timeout() && !proxy.clear_for(task)))
        return Route::parked;
    if (proxy.takes_as_straggler(task, binding)) {
        const bool is_added = proxy.add_straggler(task, {binding, stand_ins_, task.node.followed_commands()});
        return is_added ? Route::listed : Route::parked;
    }
    const bool folds_on_host = task.has_reductions() && folds_.empty();
    if ((folds_on_host || task.inspection() != nullptr) && !host_copies_.make(task, 1, true)) return Route::host;
    if (!proxy.add(task, {binding, stand_ins_, task.node.followed_commands(), folds_, Placement::timed_from(task)}))
        return Route::parked;

    note_strays(task);
    if (task.has_shadows()) give_outputs_to_host(task, directory_);
    if (task.has_reductions()) {
        for (const Access& access : task.accesses) {
            if (folds_on_host && access.mode == Mode::reduce) access.particulars->copies->take_as_filled(0);
        }
        task.extras->folding.is_pending = folds_on_host;
        task.extras->folding.device = may_be_followed(task) ? task.node.device : Node::no_chain;
    }
    // The device may refuse a trial, and a native function may throw.
    task.node.is_listed = may_be_followed(task) && !binding.is_trial && binding.kernel->native == nullptr;
    return Route::listed;
}

Route DeviceRouter::list_bundle(Task& task, DeviceProxy& proxy) {
    Bundle& bundle = *task.bundle();
    std::shared_ptr<ReplayWriter>& writer = bundle.writers[task.node.device];
    if (!writer) {
        ByApi<Kernel*> packers;
        for (const Task* member : bundle.one_of_each_command) {
            if (proxy.binder_or_await(*member, task) == nullptr) return Route::parked;
            if (bundle.packer == nullptr) continue;
            const Api api = proxy.entry_of(*member)->api.value_or(Api::opencl);
            packers[api] = own_kernel(*bundle.packer, api, proxy, task, Setback::Need::optional);
            if (packers[api] == nullptr) return Route::parked;
        }
        folds_.clear();
        for (const Bundle::Fold& fold : bundle.folds) {
            // In place, the table is not uploaded, so nothing would fill the private copies again.
            if (proxy.works_in_place()) {
                bundle.is_unsuited = true;
                return Route::host;
            }
            const std::optional<Api> api = proxy.entry_of(*bundle.members[fold.copies.front().member].task)->api;
            folds_.push_back(own_kernel(*fold.kernel, api, proxy, task, Setback::Need::optional));
            if (folds_.back() == nullptr) return Route::parked;
        }
        writer = bind_bundle(task, proxy, {folds_, packers});
        if (!writer) return Route::host;
    }
    const auto has_values = [&](std::size_t part) { return writer->reads_values_from(part); };
    if (!proxy.admits(task) || !proxy.admits(task, writer->load(), task.node.followed_commands()) ||
        !gather(task, proxy, has_values))
        return Route::parked;
    writer->read_values();
    if (!proxy.add(task, *writer)) return Route::parked;
    note_strays(task);
    task.node.is_listed = !task.may_deliver() && task.loop() == nullptr && !writer->has_calls();
    return Route::listed;
}

/// Fills `folds_`, which stays empty if the host is to fold. Returns false if the task now waits for a build, or
/// for an earlier reduction to start.
bool DeviceRouter::find_folds(Task& task, DeviceProxy& proxy, const Binding& binding) {
    const Folding& folding = task.extras->folding;
    if (task.has_timeout() || task.inspection() != nullptr) return true;
    if (proxy.works_in_place() || folding.kernels.empty()) return true;
    // Folds join a list in spawn order. That holds back no kernel, since a launch does not follow the folds before it.
    if (folding.unstarted != 0) {
        wait_for_earlier_reduction(task);
        return false;
    }
    if (folding.unfolded != 0 && folding.device != task.node.device) return true;
    if (!has_room_to_fold(task, binding, proxy.budget().usable())) return true;

    try {
        for (const KernelEntry* folds : folding.kernels) {
            folds_.push_back(own_kernel(*folds, binding.kernel->api, proxy, task, Setback::Need::optional));
            if (folds_.back() == nullptr) return false;
        }
    } catch (const Error&) {
        // The device lacks the type, perhaps. The host can always fold.
        folds_.clear();
    }
    return true;
}

/// Fills `stand_ins_`. Returns false if the task now waits for a build.
bool DeviceRouter::find_packer(Task& task, DeviceProxy& proxy, const Binding& binding) {
    proxy.choose_stand_ins(task, binding, stand_ins_);
    if (stand_ins_.is_empty()) return true;
    try {
        const Setback::Need need = stand_ins_.are_vital() ? Setback::Need::vital : Setback::Need::optional;
        stand_ins_.packer = own_kernel(*task.extras->packer, binding.kernel->api, proxy, task, need);
        return stand_ins_.packer != nullptr;
    } catch (const Error&) {
        if (stand_ins_.are_vital()) std::rethrow_exception(with_context(describe(task), std::current_exception()));
        stand_ins_.clear();
        return true;
    }
}

/// Sends for the bytes that can reach the device only through the host, as do those of each argument that `has_values`.
template <class HasValues>
[[gnu::noinline]] bool DeviceRouter::gather(Task& task, const DeviceProxy& proxy, HasValues has_values) {
    const auto device = static_cast<std::uint16_t>(task.node.device);
    return mover_.gather(task, [&](std::size_t argument, const Segment& segment) {
        const Access& access = task.accesses[argument];
        if (access.mode == Mode::reduce && folds_.empty()) return false;
        if (has_values(argument)) return true;
        // Another device's download could land after this one's.
        if (access.writes && segment.residence.source != device && directory_.is_arriving(segment)) return true;
        const bool is_at_hand = proxy.works_in_place() ? segment.residence.source == device
                                                       : Directory::holder_on(segment, device) != nullptr ||
                                                             directory_.holder_on_peer(segment, device) != nullptr;
        return !is_at_hand && (access.reads || directory_.is_arriving(segment));
    });
}

} // namespace ceria::detail
