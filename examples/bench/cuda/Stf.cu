#include "Stf.h"

#include <cuda/experimental/stf.cuh>

#include <optional>
#include <vector>

namespace bench {
namespace {

namespace stf = cuda::experimental::stf;

class OnStreams final : public Stf {
public:
    ~OnStreams() override { close(); }

    void open(std::size_t tokens) override {
        close();
        context_.emplace(streams_);
        for (std::size_t token = 0; token < tokens; ++token) tokens_.push_back(context_->token());
    }

    void submit(std::size_t changed, std::span<const std::size_t> read,
                const std::function<void(cudaStream_t)>& launch) override {
        stf::stream_task<> task = context_->task();
        task.add_deps(tokens_[changed].rw());
        for (const std::size_t token : read) task.add_deps(tokens_[token].read());
        task->*launch;
    }

    void wait() override { stf::cuda_safe_call(cudaStreamSynchronize(context_->fence())); }

    void close() override {
        if (context_) context_->finalize();
        tokens_.clear();
        context_.reset();
    }

private:
    stf::async_resources_handle streams_;
    std::optional<stf::stream_ctx> context_;
    std::vector<stf::token> tokens_;
};

} // namespace

Stf* make_stf() {
    return new OnStreams;
}

} // namespace bench
