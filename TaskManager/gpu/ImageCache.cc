#include "gpu/ImageCache.h"

#include <ceria/Error.h>

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <utility>

namespace ceria::detail {

namespace {

/// Each command is compared with every image.
constexpr std::size_t most_cached_images = 256;

ImageShape image_shape_of(const KernelParameter& parameter, const Operand& range) {
    return {parameter.image_kind, range.format, {range.width / pixel_bytes(range.format), range.rows, range.planes}};
}

bool is_in_place(const Operand& range) {
    return range.address.arena() == 0;
}

} // namespace

ImageCache::ImageCache(Device& device, const DeviceLimits& limits, std::uint64_t budget)
    : device_(device), has_peers_(limits.peers != 0),
      most_bytes_(std::min(limits.memory / 4, budget == 0 ? UINT64_MAX : budget)) {}

void ImageCache::begin(TaskList& list) {
    work_ = &list.work;
    while (!stores_.empty() && stores_.front().ticket->has_ended()) stores_.pop_front();
    // A kernel that ran past its timeout has left these, and the program may have freed their ranges since.
    if (std::exchange(has_loans_, false)) erase_if([](const Entry& entry) { return is_in_place(entry.range); });
}

void ImageCache::settle(const CommandGraph& graph, const Command& command, std::size_t step, Queue queue) {
    const std::lock_guard lock(mutex_);
    std::size_t awaited = 0; // How many of the stores.
    for_each_reach(graph, command, step, [&](const Reach& reach) {
        settle(reach, nullptr);
        for (std::size_t i = awaited; queue != Queue::run && i < stores_.size(); ++i) {
            if (stores_[i].reach.meets(reach)) awaited = i + 1;
        }
    });
    if (awaited != 0) device_.hold(queue, stores_[awaited - 1].ticket);
}

bool ImageCache::make_way_for(const Reach& reach) {
    const std::lock_guard lock(mutex_);
    const std::size_t before = stores_.size();
    settle(reach, nullptr);
    return stores_.size() != before;
}

bool ImageCache::is_in_the_way_of(const Reach& reach) {
    if (!is_in_use_) return false;
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
        return (entry.state == State::dirty || (entry.state == State::clean && reach.writes)) &&
               entry.reach().meets(reach);
    });
}

void ImageCache::settle(const Reach& reach, const Entry* except) {
    for (Entry& entry : entries_) {
        if (entry.state == State::spare || &entry == except || !entry.reach().meets(reach)) continue;
        store_out_of_turn(entry);
        if (reach.writes) entry.state = State::spare;
    }
}

bool ImageCache::launch_with_images(std::size_t slot, Launch launch, Device::TicketOut ticket) {
    const std::lock_guard lock(mutex_);
    ++launches_;
    const std::vector<KernelParameter>& parameters = launch.kernel->signature.parameters;
    images_.assign(parameters.size(), nullptr);
    boost::container::small_vector<Entry*, 4> outputs;
    bool stores_at_once = false;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (parameters[i].space != AddressSpace::image) continue;
        const Operand& range = launch.operands[i];
        Entry& entry = entry_for(launch.kernel->api.value(), image_shape_of(parameters[i], range), range);
        images_[i] = entry.image.get();
        if (!range.writes) continue;
        outputs.push_back(&entry);
        // A kernel that may never end must not be followed by a copy to the program's memory.
        // Adopted memory must have its bytes when its tasks have ended.
        stores_at_once |= is_in_place(range) ? !launch.is_guarded : has_peers_ || range.address.is_foreign();
    }
    launch.images = images_;
    if (!device_.launch(slot, launch, stores_at_once ? nullptr : ticket)) return false;
    for (Entry* entry : outputs) {
        entry->state = State::dirty;
        if (stores_at_once) store(*entry);
        has_loans_ = !stores_at_once && is_in_place(entry->range);
    }
    return true;
}

ImageCache::Entry& ImageCache::entry_for(Api api, const ImageShape& shape, const Operand& range) {
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
        return entry.state != State::spare && entry.range.address == range.address && entry.image->api == api &&
               entry.image->shape == shape;
    });
    const bool is_cached = found != entries_.end();
    settle({range.address, range.address + range.bytes, range.writes}, is_cached ? &*found : nullptr);
    if (is_cached) entries_.splice(entries_.end(), entries_, found);
    Entry& entry = is_cached ? *found : vacant_entry(api, shape, range.address.arena());
    entry.range = range;
    entry.used_by = launches_;
    if (is_cached || !range.reads) return entry;
    device_.load_image(*entry.image, range);
    count_copy(entry);
    // The host changes its own memory unseen.
    if (!is_in_place(range)) entry.state = State::clean;
    return entry;
}

/// Making an image takes far longer than filling one, so a full cache gives up one of the same shape if it can.
ImageCache::Entry& ImageCache::vacant_entry(Api api, const ImageShape& shape, std::uint32_t arena) {
    const auto has_room = [&] { return entries_.size() < most_cached_images && bytes_ + shape.bytes() <= most_bytes_; };
    const auto suits = [&](const Entry& entry) {
        return entry.image->api == api && entry.image->shape == shape && may_evict(entry, arena);
    };
    auto found =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.state == State::spare && suits(entry); });
    if (found == entries_.end() && !has_room()) found = std::ranges::find_if(entries_, suits);
    if (found != entries_.end()) {
        store_out_of_turn(*found);
        found->state = State::spare;
        entries_.splice(entries_.end(), entries_, found);
        return *found;
    }

    evict(arena, has_room);
    std::shared_ptr<Image> image;
    try {
        image = device_.make_image(api, shape);
    } catch (const OutOfMemory&) {
        evict(arena, [] { return false; });
        image = device_.make_image(api, shape);
    }
    bytes_ += shape.bytes();
    is_in_use_ = true;
    return entries_.emplace_back(Entry{std::move(image)});
}

/// Core may free any arena that no list in flight uses, so a store can go only to that of the present launch.
bool ImageCache::may_evict(const Entry& entry, std::uint32_t arena) const {
    return entry.used_by != launches_ && (entry.state != State::dirty || entry.range.address.arena() == arena);
}

void ImageCache::evict(std::uint32_t arena, const std::function<bool()>& is_enough) {
    std::list<Entry> evicted;
    for (auto next = entries_.begin(); next != entries_.end() && !is_enough();) {
        const auto entry = next++;
        if (!may_evict(*entry, arena)) continue;
        store_out_of_turn(*entry);
        bytes_ -= entry->image->shape.bytes();
        evicted.splice(evicted.end(), entries_, entry);
    }
    // CUDA frees an image at once, even if a kernel still uses it.
    if (!evicted.empty()) device_.mark(Queue::run)->wait();
}

void ImageCache::store(Entry& entry) {
    device_.store_image(*entry.image, entry.range);
    count_copy(entry);
    entry.state = is_in_place(entry.range) ? State::spare : State::clean;
}

void ImageCache::store_out_of_turn(Entry& entry) {
    if (entry.state != State::dirty) return;
    store(entry);
    stores_.push_back({entry.reach(), device_.mark(Queue::run)});
}

void ImageCache::count_copy(const Entry& entry) {
    ++work_->copies;
    work_->bytes_copied += entry.range.bytes;
}

void ImageCache::return_loans() {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
        if (entry.state == State::dirty && is_in_place(entry.range)) store(entry);
    }
    has_loans_ = false;
    device_.return_loans();
}

void ImageCache::forget(std::uint32_t arena) {
    erase_if([&](const Entry& entry) { return entry.range.address.arena() == arena; });
}

/// Only OpenCL works in place, and it keeps an image until its commands have ended.
void ImageCache::trim() {
    erase_if([](const Entry& entry) { return is_in_place(entry.range) && entry.state == State::spare; });
}

void ImageCache::clear() {
    stores_.clear();
    erase_if([](const Entry& /*entry*/) { return true; });
}

void ImageCache::erase_if(const std::function<bool(const Entry&)>& is_done) {
    const std::lock_guard lock(mutex_);
    entries_.remove_if(is_done);
    bytes_ = 0;
    for (const Entry& entry : entries_) bytes_ += entry.image->shape.bytes();
    is_in_use_ = !entries_.empty();
}

} // namespace ceria::detail
