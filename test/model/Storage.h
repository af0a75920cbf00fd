#pragma once

#include "Machine.h"
#include "Program.h"

#include <ceria/ceria.h>

#include <algorithm>
#include <memory_resource>
#include <span>
#include <vector>

namespace ceria::model {

/// The memory of one store.
class Storage {
public:
    Storage(Machine& machine, const Store& store, std::size_t index);

    /// Makes the Buffer that `home` asks for, if any. The old one must have been dropped.
    void open(Home home);
    void drop() { buffer_ = {}; }
    /// Has a task write the array's first contents, which waits for all others and lifts their marks.
    void refill_array();

    [[nodiscard]] Home home() const { return home_; }
    [[nodiscard]] std::span<Word> array() { return array_; }
    [[nodiscard]] const Buffer<Word>& buffer() const { return buffer_; }

private:
    void fill(std::span<Word> words) const;

    Machine& machine_;
    std::size_t index_;
    std::size_t size_;
    Home home_;
    std::pmr::vector<Word> array_;
    Buffer<Word> buffer_;
};

/// How a body reaches a store: through `buffer` if `words` is null.
struct Route {
    Word* words = nullptr;
    Buffer<Word> buffer;

    /// Calls `use` with the region as a span, a slice, a tile or a box.
    template <class Use>
    auto with(const Region& region, const Use& use) const {
        const auto use_part = [&](const auto& part) { return use(region.is_pitched ? pitched(part) : part); };
        if (region.ld == 0) return with_range(region.first, region.cols, use);
        if (region.is_box()) {
            const std::size_t plane = region.height * region.ld;
            const std::size_t corner = region.first - region.col - region.row * region.ld;
            const std::size_t depth = corner / plane + region.planes;
            return with_range(corner % plane, depth * plane, [&](const auto& array) {
                return use_part(box(array, {region.ld, region.height, depth}, {region.col, region.row, corner / plane},
                                    {region.cols, region.rows, region.planes}));
            });
        }
        const std::size_t row = (region.first - region.col) / region.ld;
        const std::size_t size =
            (row + region.rows - 1) * region.ld + region.col + std::max<std::size_t>(region.cols, 1);
        return with_range((region.first - region.col) % region.ld, size, [&](const auto& matrix) {
            return use_part(tile(matrix, region.ld, row, region.col, region.rows, region.cols));
        });
    }

    template <class Use>
    auto with_range(std::size_t first, std::size_t size, const Use& use) const {
        return words != nullptr ? use(std::span(words + first, size)) : use(buffer.slice(first, size));
    }

    /// Appends the region's words to `seen`. A Buffer's are read through a view of each row.
    void read(const Region& region, std::vector<Word>& seen) const;
};

/// Changes the region's words, whose first is at `first`, as the step of that id does.
void edit(Word* first, const Region& region, Id id);

} // namespace ceria::model
