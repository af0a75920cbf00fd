#include "gpu/Merger.h"

#include "program/FillSource.h"
#include "program/OwnSources.h"

#include <ceria/Error.h>

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

/// These keep a build to a few seconds.
constexpr std::size_t most_kernels_in_a_module = 128;
constexpr std::size_t most_bytes_in_a_module = MiB;

bool fits(std::span<const MergePart* const> members, const MergePart& newcomer) {
    std::size_t bytes = newcomer.code.size() + newcomer.declarations.size();
    for (const MergePart* member : members) bytes += member->code.size() + member->declarations.size();
    return members.empty() || (members.size() < most_kernels_in_a_module && bytes <= most_bytes_in_a_module);
}

} // namespace

bool Merger::note_missed(std::span<const Kernel* const> kernels) {
    const std::lock_guard lock(mutex_);
    add_locked(kernels);
    return !wanted_.empty() && runs_out_of_patience(kernels.size());
}

bool Merger::note_missed_fill(Api api) {
    const std::lock_guard lock(mutex_);
    wants_filler_[api] = !has_tried_filler_[api];
    return wants_filler_[api] && runs_out_of_patience(1);
}

bool Merger::runs_out_of_patience(std::size_t missed) {
    if ((missed_ += missed) < patience_) return false;
    missed_ = 0;
    patience_ *= 2;
    return true;
}

void Merger::add(std::span<const Kernel* const> kernels) {
    const std::lock_guard lock(mutex_);
    add_locked(kernels);
}

void Merger::add_locked(std::span<const Kernel* const> kernels) {
    for (const Kernel* kernel : kernels) {
        const MergePart& part = kernel->signature.part;
        if (part.exists() && known_.insert(part.id).second)
            wanted_[{kernel->api.value_or(Api::opencl), part.target, part.is_heavy}].push_back(&part);
    }
}

std::shared_ptr<const Seats> Merger::seats() const {
    const std::lock_guard lock(mutex_);
    return seats_;
}

void Merger::build() {
    const std::lock_guard one_at_a_time(building_);
    ByApi<Kernel*> fillers;
    for (const Api api : all_apis) fillers[api] = build_filler(api);
    std::unique_lock lock(mutex_);
    const std::map<Family, Parts> wanted = std::exchange(wanted_, {});
    lock.unlock();
    for (const auto& [family, newcomers] : wanted) {
        auto next = std::make_shared<Seats>(*seats());
        extend(family, newcomers, *next);
        const std::lock_guard publishing(mutex_);
        seats_ = std::move(next);
        ++version_;
    }
    for (const Api api : all_apis) {
        if (fillers[api] != nullptr) fillers_[api].store(fillers[api], std::memory_order_release);
    }
}

/// Null unless it is wanted and builds. The driver can always fill.
Kernel* Merger::build_filler(Api api) {
    {
        const std::lock_guard lock(mutex_);
        if (!std::exchange(wants_filler_[api], false)) return nullptr;
        has_tried_filler_[api] = true;
    }
    try {
        const KernelSource source = read_own_source(fill_source(api), api);
        Kernel& filler = (fill_programs_[api] = device_.build(source)).kernel(fill_kernel_name, source);
        filler.api = api;
        if (!filler.signature.part.exists()) return nullptr;
        add(std::array<const Kernel*, 1>{&filler});
        return &filler;
    } catch (const Error&) {
        return nullptr;
    }
}

void Merger::extend(const Family& family, Parts newcomers, Seats& seats) {
    const Api api = std::get<Api>(family);
    Parts& members = open_[family];
    for (auto next = newcomers.begin(); next != newcomers.end();) {
        if (!fits(members, **next)) members.clear();
        const std::ptrdiff_t proven = std::ssize(members);
        for (; next != newcomers.end() && fits(members, **next); ++next) members.push_back(*next);
        if (try_to_seat(api, members, seats)) continue;
        // One kernel that the assembler turns down must not keep the others out.
        const auto is_at_fault = [&](const MergePart* part) { return !try_to_seat(api, {part}, seats); };
        members.erase(std::remove_if(members.begin() + proven, members.end(), is_at_fault), members.end());
        if (std::ssize(members) > proven && !try_to_seat(api, members, seats)) members.resize(proven);
    }
}

bool Merger::try_to_seat(Api api, Parts parts, Seats& seats) {
    // The same kernels then give the same text, which a cache may have.
    std::ranges::sort(parts, {}, &MergePart::id);
    try {
        modules_.push_back(device_.merge(api, parts));
    } catch (const Error&) {
        return false;
    }
    modules_.back()->api = api;
    for (std::size_t i = 0; i < parts.size(); ++i)
        seats[parts[i]->id] = {modules_.back().get(), static_cast<std::uint16_t>(i)};
    return true;
}

} // namespace ceria::detail
