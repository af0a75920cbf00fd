#include "gpu/DeviceSet.h"

#include "support/Process.h"
#include "trace/Tracer.h"

#include <fmt/core.h>

#include <utility>

namespace ceria::detail {

DeviceSet::DeviceSet(std::unique_ptr<Backend> backend, const Config& config, CopyCrew& crew,
                     GpuScheduler::Listener& listener, Tracer* tracer)
    : backend_(std::move(backend)), choice_(config.devices),
      device_memory_(config.device_memory), options_{config.pipeline, config.fuse, config.device_memory}, crew_(crew),
      listener_(listener), tracer_(tracer) {}

DeviceSet::~DeviceSet() {
    stop();
    for (std::size_t device = 0; device < members_.size(); ++device) {
        if (is_retired(device)) abandon(std::move(members_[device]));
    }
}

void DeviceSet::stop() {
    adopted_->unpin_all();
    for (const auto& member : members_) {
        if (member->scheduler) member->scheduler->stop();
    }
}

bool DeviceSet::is_retired(std::size_t device) const {
    return limits(device) != nullptr && members_[device]->scheduler->is_retired();
}

const std::vector<DeviceInfo>& DeviceSet::find() {
    const std::vector<DeviceInfo>& found = found_.get([this] {
        std::vector<DeviceInfo> chosen;
        if (names_no_device(choice_)) return chosen;
        const TracedBuild traced(tracer_, "find devices");
        std::vector<std::unique_ptr<Device>> devices = backend_->find_devices();
        std::vector<DeviceInfo> all;
        all.reserve(devices.size());
        for (const auto& device : devices) all.push_back(device->info());
        members_.clear();
        for (const std::size_t index : choose_devices(all, choice_)) {
            members_.emplace_back(std::make_unique<Member>())->device = std::move(devices[index]);
            members_.back()->apis = apis_of(all[index]);
            if (tracer_ != nullptr) tracer_->name_device(chosen.size(), all[index].name);
            chosen.push_back(all[index]);
        }
        member_count_ = members_.size();
        return chosen;
    });
    has_found_ = true;
    return found;
}

const DeviceLimits& DeviceSet::open(std::size_t device, std::optional<Api> api) {
    Member& member = *members_[device];
    if (const DeviceLimits* const known = member.open_limits; known != nullptr && !api) return *known;
    const Api liked = preferred_;
    const Api chosen = api.value_or(member.apis[liked] ? liked : first_api([&](Api own) { return member.apis[own]; }));

    const std::lock_guard lock(member.opening);
    std::optional<DeviceLimits>& limits = member.limits[chosen];
    if (!limits) {
        const TracedBuild traced(tracer_, fmt::format("open gpu {} for {}", device, name_of(chosen)));
        const auto held = member.scheduler ? member.scheduler->pass() : std::shared_lock<std::shared_mutex>();
        limits = member.device->open(chosen);
    }
    if (member.scheduler) return *limits;

    for (std::size_t other = 0; other < members_.size(); ++other) {
        Device* const peer = other == device ? nullptr : members_[other]->device->peer_side();
        if (peer != nullptr && member.device->befriend(other, *peer)) limits->peers |= device_place(other);
    }
    auto trace = tracer_ == nullptr
                     ? nullptr
                     : std::make_unique<DeviceTrace>(*member.device, tracer_->stream_of(device), options_.fuse);
    member.scheduler = std::make_unique<GpuScheduler>(*member.device, *limits, options_, crew_, *adopted_, listener_,
                                                      std::move(trace));
    if (!limits->works_in_place) member.budget = Budget::bytes_for(limits->memory, limits->host_memory, device_memory_);
    member.open_limits = &*limits;
    return *limits;
}

const Program& DeviceSet::build(std::size_t device, const KernelSource& source) {
    open(device, source.api);
    Member& member = *members_[device];
    std::unique_lock lock(member.programs_mutex);
    Once<Program>& program = member.programs[&source];
    lock.unlock();
    return program.get([&] {
        const auto held = member.scheduler->pass();
        TracedBuild traced(tracer_, "build " + source.name);
        Program built = member.device->build(source);
        traced.is_from_cache = built.from_cache;
        for (const std::unique_ptr<Kernel>& kernel : built.kernels) {
            kernel->api = source.api;
            kernel->origin = source.name;
        }
        ++(built.from_cache ? member.cache_hits : member.programs_built);
        return built;
    });
}

void DeviceSet::merge(std::size_t device, std::span<const Kernel* const> kernels) {
    if (!limits(device)->merges) return;
    const TracedBuild traced(tracer_, "merge kernels");
    scheduler(device).merge(kernels);
}

void DeviceSet::grow(const Growth& growth) {
    const auto held = scheduler(growth.device).pass();
    Device& owner = device(growth.device);
    for (const std::uint32_t arena : growth.dropped) {
        scheduler(growth.device).images().forget(arena);
        owner.resize_arena(arena, 0);
    }
    std::size_t made = 0;
    try {
        for (; made < growth.added.size(); ++made)
            owner.resize_arena(growth.added[made].number, growth.added[made].bytes);
    } catch (...) {
        while (made > 0) owner.resize_arena(growth.added[--made].number, 0);
        throw;
    }
}

void DeviceSet::complete_stats(Stats& stats, std::size_t first_device_row) const {
    for (std::size_t i = 0; i < member_count_; ++i) {
        if (first_device_row + i == stats.workers.size()) stats.workers.emplace_back();
        WorkerStats& row = stats.workers[first_device_row + i];
        const Member& member = *members_[i];
        row.where = gpu(static_cast<std::int32_t>(i));
        row.name = member.device->info().name;
        stats.programs_built += row.programs_built = member.programs_built;
        stats.cache_hits += row.cache_hits = member.cache_hits;
    }
}

} // namespace ceria::detail
