#include "Storage.h"

#include "Arithmetic.h"

#include <utility>

namespace ceria::model {

Storage::Storage(Machine& machine, const Store& store, std::size_t index)
    : machine_(machine), index_(index), size_(store.size), home_(store.home),
      array_(has_array(home_) ? size_ : 0,
             store.is_pinned ? machine.manager().pinned_memory() : std::pmr::new_delete_resource()) {
    fill(array_);
}

void Storage::open(Home home) {
    home_ = home;
    if (home == Home::borrowed) buffer_ = machine_.manager().adopt(array_);
    if (home == Home::allocated) buffer_ = machine_.manager().allocate<Word>(size_);
    if (home != Home::moved) return;
    std::vector<Word> words(size_);
    fill(words);
    buffer_ = machine_.manager().adopt(std::move(words));
}

void Storage::refill_array() {
    HTask task = machine_.manager().create_task([this](std::span<Word> words) { fill(words); }, overwrite(array_));
    machine_.spawn(task);
    machine_.wait(task);
}

void Storage::fill(std::span<Word> words) const {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = initial(index_, i);
}

void Route::read(const Region& region, std::vector<Word>& seen) const {
    for (std::size_t row = 0; row < region.row_count(); ++row) {
        const std::size_t first = region.start_of(row);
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
