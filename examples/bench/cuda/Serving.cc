// Requests through both of Ceria's back ends, beside a server on plain streams.

#include "workloads/Serving.h"

#include "common/CardArray.h"
#include "cuda/BackEnds.h"
#include "cuda/Card.h"

#include <fmt/core.h>

#include <array>
#include <deque>
#include <span>

namespace bench {
namespace {

using ceria::check_cuda;

/// It receives into pinned memory and replies from there, and allocates nothing for a request. The last kernel writes
/// the counts straight to the host. The hashes come down at their greatest length, which spares a round trip.
class StreamServer final : public Server {
public:
    explicit StreamServer(Card& card) : Server(&card), card_(card) {
        while (ends_.size() < requests_in_flight) {
            cudaEvent_t event = nullptr;
            check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
            ends_.emplace_back(event, cudaEventDestroy);
        }
    }

    /// The event loop, with its clients shared out among so many streams.
    Contender on_streams(std::size_t count, Requests& problem) {
        Contender loop = with_event_loop(fmt::format("{} raw stream{}", count, count == 1 ? "" : "s"), problem);
        loop.before = [this, count] { in_use_ = std::span(streams_).first(count); };
        return loop;
    }

private:
    /// Its requests run one after another, so they share their memory on the card.
    struct Stream {
        Owned<cudaStream_t> handle = Card::make_stream();
        example::CardArray<unsigned char> text{Connection::most_bytes};
        example::CardArray<unsigned char> starts{Connection::most_bytes};
        example::CardArray<std::uint32_t> hashes{Connection::most_bytes};
        example::CardArray<std::uint32_t> kept{Connection::most_words(Connection::most_bytes)};
        std::deque<std::size_t> clients; ///< Those of the event loop that it has yet to answer, in order.
    };

    void enqueue(const Stream& stream, Connection& connection) const {
        const auto launch = [&](CUfunction kernel, std::size_t items, auto... pointers) {
            std::array<void*, 1 + sizeof...(pointers)> arguments{&connection.bytes, &pointers...};
            card_.launch_on(stream.handle.get(), kernel, static_cast<unsigned>(items / local_items), local_items,
                            arguments.data());
        };
        const auto copy = [&](void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
            check_cuda(cudaMemcpyAsync(to, from, bytes, kind, stream.handle.get()), "cudaMemcpyAsync");
        };
        copy(stream.text.data(), connection.text.data(), connection.bytes, cudaMemcpyHostToDevice);
        launch(mark_words_, connection.items(), stream.text.data(), stream.starts.data());
        launch(hash_words_, connection.items(), stream.text.data(), stream.starts.data(), stream.hashes.data());
        launch(keep_hashes_, local_items, stream.hashes.data(), stream.kept.data(), connection.counts.data());
        copy(connection.hashes.data(), stream.kept.data(),
             Connection::most_words(connection.bytes) * sizeof(std::uint32_t), cudaMemcpyDeviceToHost);
    }

    void prepare_thread() override { card_.select(); }

    void answer(std::size_t client) override {
        enqueue(streams_[client], connection(client));
        check_cuda(cudaStreamSynchronize(streams_[client].handle.get()), "cudaStreamSynchronize");
    }

    void begin_answer(std::size_t client) override {
        Stream& stream = in_use_[client % in_use_.size()];
        enqueue(stream, connection(client));
        check_cuda(cudaEventRecord(ends_[client].get(), stream.handle.get()), "cudaEventRecord");
        stream.clients.push_back(client);
    }

    /// Polls, which is far quicker than a callback of the driver's.
    void await_answers(std::vector<std::size_t>& clients) override {
        while (clients.empty()) {
            for (Stream& stream : in_use_) {
                for (; !stream.clients.empty() && has_ended(stream.clients.front()); stream.clients.pop_front())
                    clients.push_back(stream.clients.front());
            }
        }
    }

    [[nodiscard]] bool has_ended(std::size_t client) const {
        const cudaError_t status = cudaEventQuery(ends_[client].get());
        if (status != cudaErrorNotReady) check_cuda(status, "cudaEventQuery");
        return status == cudaSuccess;
    }

    static constexpr const char* kernel_file = "bench_serving.cu";

    const Card& card_;
    CUfunction mark_words_ = card_.kernel("mark_words", kernel_file);
    CUfunction hash_words_ = card_.kernel("hash_words", kernel_file);
    CUfunction keep_hashes_ = card_.kernel("keep_hashes", kernel_file);
    std::array<Stream, waiting_clients> streams_;
    std::span<Stream> in_use_;
    std::vector<Owned<cudaEvent_t>> ends_; ///< By client.
};

} // namespace

extern "C" void cuda_serving(const Settings& settings, Rows& rows) {
    std::list<CeriaServer> back_ends = each_back_end<CeriaServer>();
    Card card(back_ends.front().manager());
    StreamServer raw(card);

    const auto stream_each = [&](Requests& problem) { return std::vector{raw.with_threads("raw streams", problem)}; };
    race_clients(settings, back_ends, stream_each, rows);
    const auto stream_counts = [&](Requests& problem) {
        std::vector<Contender> loops;
        for (std::size_t count = 1; count <= Server::waiting_clients; count *= 2)
            loops.push_back(raw.on_streams(count, problem));
        return loops;
    };
    race_event_loops(settings, back_ends, stream_counts, rows);
    race_urgent_tasks(settings, back_ends, rows);
    race_spawners(settings, back_ends, rows);
}

} // namespace bench
