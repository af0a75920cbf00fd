#pragma once

#include "support/FloatMode.h"
#include "support/MemoryReserve.h"
#include "support/Process.h"

#include <cstdlib>
#include <exception>

namespace ceria::detail {

/// What the program's code finds on every thread of a manager. It is that of the thread that made the manager.
struct Surroundings {
    FloatMode float_mode = FloatMode::current();
    Birthplace process;
};

/// Lives while one of Ceria's threads is in a function of the program's, and keeps what that does from later ones.
class ProgramCall {
public:
    [[gnu::always_inline]] explicit ProgramCall(const Surroundings& surroundings)
        : process_(surroundings.process), float_mode_(surroundings.float_mode) {}
    ProgramCall(const ProgramCall&) = delete;
    ProgramCall& operator=(const ProgramCall&) = delete;
    /// If the function has forked and this is the child, its only thread has ended. It must not run the parent's tasks.
    [[gnu::always_inline]] ~ProgramCall() {
        if (process_.is_inherited()) [[unlikely]]
            std::_Exit(std::uncaught_exceptions() == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }

private:
    const Birthplace& process_;
    FloatMode::Scope float_mode_;
    OnShortage shortage_{OnShortage::fail};
};

} // namespace ceria::detail
