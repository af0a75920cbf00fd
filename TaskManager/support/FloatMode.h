#pragma once

#include <cfenv>
#include <cstring>

namespace ceria::detail {

/// A thread's floating-point controls: the rounding, the flushing of denormals, and which exceptions trap.
class FloatMode {
public:
    class Scope;

    static FloatMode current() {
        FloatMode mode;
        fegetmode(&mode.mode_);
#if defined(__x86_64__)
        // That register also notes which exceptions have occurred, and nearly any arithmetic changes that.
        mode.mode_.__mxcsr &= ~0x3FU;
#endif
        return mode;
    }

private:
    FloatMode() = default;

    /// Reading the mode is much cheaper than setting it.
    void replace(const FloatMode& present) const {
        if (std::memcmp(&mode_, &present.mode_, sizeof mode_) != 0) fesetmode(&mode_);
    }

    femode_t mode_{};
};

/// Gives the calling thread a mode, and at its end the earlier one again, whatever was set meanwhile.
class FloatMode::Scope {
public:
    explicit Scope(const FloatMode& mode) { mode.replace(outer_); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { outer_.replace(current()); }

private:
    FloatMode outer_ = current();
};

} // namespace ceria::detail
