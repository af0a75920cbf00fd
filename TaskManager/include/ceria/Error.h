#pragma once

#include <ceria/detail/Export.h>

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace ceria {

/// The base of every error that Ceria raises. What a CPU function throws is rethrown as it is.
class CERIA_API Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A call that the interface forbids, or a malformed setting. The call had no effect.
class CERIA_API UsageError : public Error {
public:
    using Error::Error;
};

/// A task's arguments or ND-range do not suit its function or kernel.
class CERIA_API ArgumentError : public Error {
public:
    using Error::Error;
};

/// A kernel file is missing, does not compile, or lacks the kernel. The message holds the compiler's log.
class CERIA_API BuildError : public Error {
public:
    using Error::Error;
};

/// A driver reported a fault.
class CERIA_API DeviceError : public Error {
public:
    using Error::Error;
};

/// None of the workers that a task may use can run it.
class CERIA_API NoWorker : public Error {
public:
    using Error::Error;
};

/// A task's data does not fit on its device, or the process is short of memory or threads.
class CERIA_API OutOfMemory : public Error {
public:
    using Error::Error;
};

/// A task ran for longer than its `set_timeout` allows, or had not started by its `set_deadline`.
class CERIA_API Timeout : public Error {
public:
    using Error::Error;
};

/// The program cancelled a task, its group or an ancestor.
class CERIA_API Cancelled : public Error {
public:
    using Error::Error;
};

/// A task did not run, because it reads the output of a failed task or waits for one.
class CERIA_API Skipped : public Error {
public:
    /// Keeps `cause` for `cause()`.
    Skipped(const std::string& message, std::exception_ptr cause) : Error(message) { cause_ = std::move(cause); }

    /// The error at the start of the chain. It is never another `Skipped`.
    [[nodiscard]] std::exception_ptr cause() const noexcept { return cause_; }

private:
    std::exception_ptr cause_;
};

/// One task that failed, or was skipped or cancelled.
struct TaskFailure {
    std::string task;         ///< Its name and the place of its `create_task`.
    std::string message;      ///< The text of `error`.
    std::exception_ptr error; ///< What its `wait()` throws.
};

} // namespace ceria
