#include "Storage.h"

#include "Arithmetic.h"

#include <utility>

namespace ceria::model {

Storage::Storage(TaskManager& manager, const Store& store, std::size_t index)
    : manager_(manager), index_(index), size_(store.size), home_(store.home),
      array_(has_array(home_) ? size_ : 0,
             store.is_pinned ? manager.pinned_memory() : std::pmr::new_delete_resource()) {
    fill(array_);
}

void Storage::open(Home home) {
    home_ = home;
    if (home == Home::borrowed) buffer_ = manager_.adopt(array_);
    if (home == Home::allocated) buffer_ = manager_.allocate<Word>(size_);
    if (home != Home::moved) return;
    std::vector<Word> words(size_);
    fill(words);
    buffer_ = manager_.adopt(std::move(words));
}

void Storage::refill_array() {
    manager_.create_task([this](std::span<Word> words) { fill(words); }, overwrite(array_)).spawn().wait();
}

void Storage::fill(std::span<Word> words) const {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = initial(index_, i);
}

void Route::read(const Region& region, std::vector<Word>& seen) const {
    for (std::size_t row = 0; row < region.rows; ++row) {
        const std::size_t first = region.first + row * region.ld;
        if (words != nullptr) {
            seen.insert(seen.end(), words + first, words + first + region.cols);
        } else {
            const View<const Word> view = buffer.slice(first, region.cols).read();
            seen.insert(seen.end(), view.begin(), view.end());
        }
    }
}

void edit(Word* first, const Region& region, Id id) {
    for (std::size_t i = 0; i < region.size(); ++i) {
        if (Word& word = first[region.at(i) - region.first]; is_edited(i)) word = edited(word, id);
    }
}

} // namespace ceria::model
