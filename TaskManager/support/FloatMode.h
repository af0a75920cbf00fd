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
#if defined(__x86_64__)
        // Every task reads it twice, so it is read inline.
        asm volatile("fnstcw %0" : "=m"(mode.mode_.__control_word));
        // That register also notes which exceptions have occurred, and nearly any arithmetic changes that.
        asm volatile("stmxcsr %0" : "=m"(mode.mode_.__mxcsr));
        mode.mode_.__mxcsr &= ~0x3FU;
#else
        fegetmode(&mode.mode_);
#endif
        return mode;
    }

private:
    FloatMode() = default;

    /// Reading the mode is much cheaper than setting it.
    void replace(const FloatMode& present) const {
#if defined(__x86_64__)
        // Field by field, since one wide load of two narrow stores stalls the processor.
        const bool differs =
            mode_.__control_word != present.mode_.__control_word || mode_.__mxcsr != present.mode_.__mxcsr;
#else
        const bool differs = std::memcmp(&mode_, &present.mode_, sizeof mode_) != 0;
#endif
        if (differs) fesetmode(&mode_);
    }

    femode_t mode_{};
};

/// Gives the calling thread a mode, and at its end the earlier one again, whatever was set meanwhile.
class FloatMode::Scope {
public:
    [[gnu::always_inline]] explicit Scope(const FloatMode& mode) { mode.replace(outer_); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    [[gnu::always_inline]] ~Scope() { outer_.replace(current()); }

private:
    FloatMode outer_ = current();
};

} // namespace ceria::detail
