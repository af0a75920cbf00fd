#pragma once

#include "cuda/Libraries.h"

#include <memory>
#include <type_traits>

namespace ceria::detail {

/// A hold on a card's primary context, which is the one that the runtime API and its libraries use.
class Context {
public:
    explicit Context(CUdevice card) : card_(card) {}
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context() {
        if (is_open()) cu().cuDevicePrimaryCtxRelease(card_);
    }

    /// Takes the hold, unless it has it already.
    void open() {
        if (is_open()) return;
        CUcontext retained = nullptr;
        CERIA_CU(cuDevicePrimaryCtxRetain, &retained, card_);
        context_ = retained;
    }
    [[nodiscard]] bool is_open() const { return context_ != nullptr; }
    [[nodiscard]] CUdevice card() const { return card_; }
    [[nodiscard]] CUcontext get() const { return context_; }

    /// Has the context current on this thread while it lives, and leaves the program's own as it was. If that fails,
    /// so does the next call.
    class Scope {
    public:
        explicit Scope(const Context& context) : Scope(context.context_) {}
        explicit Scope(CUcontext context) : is_pushed_(cu().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope() {
            if (is_pushed_) cu().cuCtxPopCurrent(nullptr);
        }

    private:
        bool is_pushed_;
    };

private:
    CUdevice card_;
    CUcontext context_ = nullptr;
};

/// Frees an object of a context that outlives it.
template <class Handle>
struct Free {
    const Context* context = nullptr;
    CUresult (*call)(Handle) = nullptr;

    void operator()(Handle handle) const {
        const Context::Scope scope(*context);
        call(handle);
    }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Free<Handle>>;

// These need the context current.

/// It does not wait for the default stream.
inline Owned<CUstream> make_stream(const Context& context) {
    CUstream made = nullptr;
    CERIA_CU(cuStreamCreate, &made, CU_STREAM_NON_BLOCKING);
    return {made, {&context, cu().cuStreamDestroy}};
}

inline Owned<CUevent> make_event(const Context& context, unsigned flags = CU_EVENT_DISABLE_TIMING) {
    CUevent made = nullptr;
    CERIA_CU(cuEventCreate, &made, flags);
    return {made, {&context, cu().cuEventDestroy}};
}

} // namespace ceria::detail
