#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include <cstddef>
#include <exception>
#include <string>
#include <vector>

namespace ceria::detail {

/// An exception, or none, in a form that Core may copy, read and drop.
///
/// An exception's `what` and its destructor are the program's code, which must not run while Core is held. So the text
/// is read when this is made, and a `Collector` takes over the exceptions that Core lets go of.
class HeldError {
public:
    class Collector;

    HeldError() = default;
    HeldError(std::nullptr_t) {} // NOLINT(google-explicit-constructor)
    /// Core makes these only of Ceria's own errors.
    HeldError(std::exception_ptr error); // NOLINT(google-explicit-constructor)

    explicit operator bool() const { return held_ != nullptr; }
    [[nodiscard]] std::exception_ptr get() const { return held_ ? held_->error : nullptr; }
    /// There must be an error.
    [[nodiscard]] const std::string& message() const { return held_->message; }

private:
    struct Held : boost::intrusive_ref_counter<Held> {
        explicit Held(std::exception_ptr thrown);
        ~Held();

        std::exception_ptr error;
        std::string message;
    };

    boost::intrusive_ptr<const Held> held_;
};

/// While it lives, the exceptions whose last `HeldError` goes on this thread are moved to a vector.
class HeldError::Collector {
public:
    explicit Collector(std::vector<std::exception_ptr>& dropped);
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;
    ~Collector();
};

} // namespace ceria::detail
