#pragma once

#include "Harness.h"
#include "problems/Requests.h"

#include <cstddef>
#include <memory_resource>
#include <string>
#include <vector>

namespace bench {

/// One way to answer `Requests`, with a thread for each client or in an event loop.
class Server {
public:
    static constexpr std::size_t waiting_clients = 32;
    static constexpr std::size_t requests_in_flight = 256;

    explicit Server(std::pmr::memory_resource* memory);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    virtual ~Server() = default;

    /// Each of the `waiting_clients` has a thread, which sends a request and waits for the reply.
    Contender with_threads(std::string name, Requests& problem);
    /// One thread keeps `requests_in_flight`.
    Contender with_event_loop(std::string name, Requests& problem);

protected:
    [[nodiscard]] Connection& connection(std::size_t client) { return connections_[client]; }

private:
    /// Called on each client's thread, before the timing.
    virtual void prepare_thread() {}
    /// Returns once the client's connection holds the reply.
    virtual void answer(std::size_t client) = 0;

    /// Returns at once.
    virtual void begin_answer(std::size_t client) = 0;
    /// Waits until some answers that have been begun are complete, and adds their clients.
    virtual void await_answers(std::vector<std::size_t>& clients) = 0;

    std::vector<Connection> connections_;
};

} // namespace bench
