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

    /// Calls `use` with the region as a span, a slice or a tile.
    template <class Use>
    auto with(const Region& region, const Use& use) const {
        if (region.ld == 0 && words != nullptr) return use(std::span(words + region.first, region.cols));
        if (region.ld == 0) return use(buffer.slice(region.first, region.cols));
        const std::size_t origin = (region.first - region.col) % region.ld;
        const std::size_t row = (region.first - region.col) / region.ld;
        const std::size_t size =
            (row + region.rows - 1) * region.ld + region.col + std::max<std::size_t>(region.cols, 1);
        const auto cut = [&](const auto& matrix) {
            return use(tile(matrix, region.ld, row, region.col, region.rows, region.cols));
        };
        return words != nullptr ? cut(std::span(words + origin, size)) : cut(buffer.slice(origin, size));
    }

    /// Appends the region's words to `seen`. A Buffer's are read through a view of each row.
    void read(const Region& region, std::vector<Word>& seen) const;
};

/// Changes the region's words, whose first is at `first`, as the step of that id does.
void edit(Word* first, const Region& region, Id id);

} // namespace ceria::model
