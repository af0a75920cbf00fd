// Scattering from one rank's ordinary memory, and gathering into it.

#include "mpi/Collectives.h"
#include "mpi/Rank.h"

#include <fmt/core.h>

namespace ceria::mpi::detail {

namespace {

/// Calls `visit(run, owner, whole)` for each part of a load that has one owner. `run` is its bytes in the Array, and
/// `whole` gives the same their place in an array of all the elements at `base`, which is null on most ranks.
template <class Visit>
void for_each_part(const Load& load, std::byte* base, Visit visit) {
    const Array* const array = load.elements.array.get();
    if (load.elements.argument.count == 0) return;
    const auto at = [&](std::size_t offset) { return base == nullptr ? nullptr : base + offset; };
    if (!load.tiling) {
        const Patch all = Patch::of(load.elements.argument);
        return array->for_each_run(all, [&](std::size_t begin, std::size_t end, int owner) {
            visit(array->patch(begin, end), owner, Patch{at(begin - array->offset_of(all.data)), nullptr, end - begin});
        });
    }
    const Tiling& tiling = *load.tiling;
    const std::size_t pitch = tiling.shape.cols * array->element;
    for (std::size_t row = 0; row < tiling.tiles().rows; ++row) {
        for (std::size_t col = 0; col < tiling.tiles().cols; ++col) {
            const Shape extent = tiling.extent(row, col);
            const std::size_t begin = tiling.start(row, col) * array->element;
            const std::size_t column = col * tiling.tile.cols * array->element;
            const Patch whole{at(row * tiling.tile.rows * pitch + column),
                              nullptr,
                              extent.cols * array->element,
                              extent.rows,
                              pitch,
                              column};
            const Patch run = array->patch(begin, begin + whole.bytes());
            visit(run, array->owner_at(run.data), whole);
        }
    }
}

} // namespace

void Rank::note(const Load& load) {
    note(load.elements);
    if (const auto& tiling = load.tiling) journal_.note(tiling->shape.rows, tiling->shape.cols, tiling->tile.cols);
}

std::exception_ptr Rank::fault_in(Bytes source, std::size_t count, std::size_t element, Place place) {
    try {
        if (source.size() != count * element)
            throw UsageError(fmt::format("it was given {} elements for {}", source.size() / element, count));
        // The manager refuses this if it would refuse the transfers, as for the view of a Buffer.
        manager_.create_task({[](Bytes /*source*/) {}, place.file, place.line}, in(source)).set_name("scatter").spawn();
    } catch (const UsageError&) {
        return std::current_exception();
    }
    return nullptr;
}

void Rank::scatter(Bytes source, const Load& target, int root, Place place) {
    check_call({&target.elements, 1});
    check_rank("scatter", root, ranks_);
    note(target);
    journal_.note(root);
    journal_.finish(Journal::Call::scatter, place);

    const std::size_t element = target.elements.argument.type->size;
    const std::size_t count =
        target.tiling ? target.tiling->shape.rows * target.tiling->shape.cols : target.elements.argument.count;
    spawn_or_abort([&] {
        Patch all{number_ == root ? const_cast<std::byte*>(source.data()) : nullptr, nullptr, count * element};
        BufferRange<std::byte> stand_in;
        if (const std::exception_ptr error = number_ == root ? fault_in(source, count, element, place) : nullptr) {
            // Marked bytes take its place, so that the other ranks hear of it as of any failure.
            stand_in = range_of(manager_.allocate<std::byte>(all.width));
            all = all.packed_at(stand_in.data, stand_in.buffer.get());
            transfers_.fail({0, place.file, place.line}, "scatter", error, all.as(Mode::overwrite));
        }
        for_each_part(target, all.data, [&](const Patch& run, int owner, Patch whole) {
            Array& array = *target.elements.array;
            whole.buffer = all.buffer;
            array.directory.write(array.offset_of(run.data), array.offset_of(run.data) + run.width, now());
            transfers_.move(route(array, root, owner), whole, whole.packed_at(run.data, run.buffer));
        });
        transfers_.flush();
    });
    settle();
}

void Rank::gather(const Load& source, std::span<std::byte> target, std::optional<int> root, Place place) {
    check_call({&source.elements, 1});
    const Argument& elements = source.elements.argument;
    const int collector = root.value_or(elements.count == 0 ? 0 : source.elements.array->owner_at(elements.data));
    check_rank("gather", collector, ranks_);
    note(source);
    journal_.note(collector);
    journal_.finish(root ? Journal::Call::gather : Journal::Call::all_gather, place);

    // The root keeps no copy besides the one that it returns. But if it has some of a part, it completes and uses that.
    const auto lacks_all = [&](const Patch& run, int owner) {
        if (owner == collector) return false;
        Array& array = *source.elements.array;
        const std::size_t begin = array.offset_of(run.data);
        std::size_t stale_bytes = 0;
        for (const auto& stale : array.directory.stale(begin, begin + run.width, collector, now()))
            stale_bytes += stale.end - stale.begin;
        return stale_bytes == run.width;
    };
    spawn_or_abort([&] {
        for_each_part(source, nullptr, [&](const Patch& run, int owner, const Patch& /*whole*/) {
            if (!lacks_all(run, owner)) fetch(*source.elements.array, run, collector, Senders::owners);
        });
        transfers_.flush();
        for_each_part(source, target.data(), [&](const Patch& run, int owner, const Patch& whole) {
            const int from = lacks_all(run, owner) ? owner : collector;
            transfers_.move(route(*source.elements.array, from, collector), whole.packed_at(run.data, run.buffer),
                            whole);
        });
        transfers_.flush();
    });
    settle();
    if (root || target.empty()) return;
    broadcast(*exchange_, target, collector);
    const std::uint64_t others = ranks_ - 1;
    exchange_->count(collector == number_ ? Traffic{others, others * target.size()} : Traffic{0, 0, 1, target.size()});
}

} // namespace ceria::mpi::detail
