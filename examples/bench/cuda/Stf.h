#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <span>

namespace bench {

/// CUDASTF on its stream back end, which orders tasks by tokens and so moves no data. It is a module of its own, since
/// it cannot be loaded without the driver.
class Stf {
public:
    Stf() = default;
    Stf(const Stf&) = delete;
    Stf& operator=(const Stf&) = delete;
    virtual ~Stf() = default;

    /// Makes a context on the current card, with so many tokens.
    virtual void open(std::size_t tokens) = 0;
    /// Submits a task that changes one token and reads others. `launch` puts its work on the stream that it is given.
    virtual void submit(std::size_t changed, std::span<const std::size_t> read,
                        const std::function<void(cudaStream_t)>& launch) = 0;
    /// Waits for the tasks.
    virtual void wait() = 0;
    /// Ends the context, if there is one. Its streams are kept for the next.
    virtual void close() = 0;
};

/// The module's one function. The caller owns the result.
extern "C" Stf* make_stf();

} // namespace bench
