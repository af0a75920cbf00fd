#include "peers/Server.h"

#include "Crew.h"

#include <algorithm>
#include <utility>

namespace bench {

Server::Server(std::pmr::memory_resource* memory) {
    connections_.reserve(requests_in_flight);
    while (connections_.size() < requests_in_flight) connections_.emplace_back(memory);
}

Contender Server::with_threads(std::string name, Requests& problem) {
    const auto send_and_wait = [this, &problem](std::size_t client) {
        // Each has consecutive requests, and so about as many long texts as any other.
        const std::size_t end = (client + 1) * problem.count() / waiting_clients;
        for (std::size_t request = client * problem.count() / waiting_clients; request < end; ++request) {
            problem.receive(request, connection(client));
            answer(client);
            problem.reply(connection(client));
        }
    };
    return on_threads(std::move(name), problem, static_cast<double>(problem.count()), waiting_clients, send_and_wait,
                      [this] { prepare_thread(); });
}

Contender Server::with_event_loop(std::string name, Requests& problem) {
    const auto loop = [this, &problem] {
        std::size_t begun = 0;
        const auto begin_next = [&](std::size_t client) {
            if (begun == problem.count()) return;
            problem.receive(begun++, connection(client));
            begin_answer(client);
        };
        for (std::size_t client = 0; client < requests_in_flight; ++client) begin_next(client);
        std::vector<std::size_t> clients;
        for (std::size_t answered = 0; answered < problem.count(); answered += clients.size()) {
            clients.clear();
            await_answers(clients);
            for (const std::size_t client : clients) {
                problem.reply(connection(client));
                begin_next(client);
            }
        }
    };
    return {std::move(name), &problem, static_cast<double>(problem.count()), loop};
}

} // namespace bench
