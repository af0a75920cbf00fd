#pragma once

#include <ceria/detail/Range.h>

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace ceria {

/// The host's hold on some of a Buffer. It acts as a span, and keeps the Buffer alive.
///
/// While it lives, a task or view that writes those elements is a `UsageError`. If this one writes, so is one that
/// reads them.
template <class T>
class View {
public:
    using value_type = std::remove_cv_t<T>;

    /// A view of nothing. Assigning it to another ends that one.
    View() = default;
    View(View&& other) noexcept : elements_(std::exchange(other.elements_, {})), hold_(std::move(other.hold_)) {}
    View& operator=(View&& other) noexcept {
        elements_ = std::exchange(other.elements_, {});
        hold_ = std::move(other.hold_);
        return *this;
    }
    ~View() = default;

    [[nodiscard]] T* data() const { return elements_.data(); }
    [[nodiscard]] std::size_t size() const { return elements_.size(); }
    [[nodiscard]] bool empty() const { return elements_.empty(); }
    [[nodiscard]] T* begin() const { return data(); }
    [[nodiscard]] T* end() const { return data() + size(); }
    [[nodiscard]] T& front() const { return elements_.front(); }
    [[nodiscard]] T& back() const { return elements_.back(); }
    T& operator[](std::size_t index) const { return elements_[index]; }

private:
    friend detail::Insider;

    View(std::span<T> elements, std::shared_ptr<void> hold) : elements_(elements), hold_(std::move(hold)) {}

    std::span<T> elements_;
    std::shared_ptr<void> hold_;
};

} // namespace ceria
