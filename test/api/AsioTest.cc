// Before Asio: that of Boost 1.74 forgets <utility>, and looks for Clang's coroutines only in `std::experimental`.
#include <utility>
#define BOOST_ASIO_HAS_CO_AWAIT 1
#define BOOST_ASIO_HAS_STD_COROUTINE 1

#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>
#include <ceria/asio.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace asio_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;
namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

namespace {

/// A request is this and its words. The reply is an `Answer`, and the words as they then are.
struct Header {
    Word words = 0; ///< With none the client takes its leave.
    Word is_late = 0;
};
enum Answer : Word { served, refused, late };

constexpr Word bad_word = 0;

void check_words(std::span<Word> words) {
    if (std::ranges::count(words, bad_word) != 0) throw std::invalid_argument("a bad word");
}

/// Turns each word w into 2w + 1.
awaitable<Answer> work_on(TaskManager& manager, Words& words, std::chrono::steady_clock::time_point deadline) {
    const Buffer<Word> next = manager.allocate<Word>(words.size());
    TaskGroup request(manager);
    const auto launch = [&](Workshop::Command command, const auto&... ranges) {
        request.create_task(command, ranges...)
            .NDrange({words.size()}, {1})
            .set_cpu(gpu(0))
            .set_deadline(deadline)
            .spawn();
    };
    request.create_task(check_words, inout(words)).spawn();
    launch(Workshop::Assign, in(words), overwrite(next));
    launch(Workshop::Increment, inout(next));
    launch(Workshop::Add, in(next), inout(words));
    try {
        co_await async_end_of(request, use_awaitable);
    } catch (const std::invalid_argument&) {
        co_return refused;
    } catch (const Timeout&) {
        co_return late;
    }
    co_return served;
}

awaitable<void> serve(TaskManager& manager, tcp::socket socket) {
    for (;;) {
        Header header;
        co_await async_read(socket, asio::buffer(&header, sizeof header), use_awaitable);
        if (header.words == 0) co_return;
        Words words(header.words);
        co_await async_read(socket, asio::buffer(words), use_awaitable);
        const auto deadline = std::chrono::steady_clock::now() + (header.is_late != 0 ? 0h : 1h);
        const Answer answer = co_await work_on(manager, words, deadline);
        words.insert(words.begin(), answer);
        co_await async_write(socket, asio::buffer(words), use_awaitable);
    }
}

/// Makes `run` throw what a coroutine has.
void rethrow(const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
}

awaitable<void> accept(TaskManager& manager, tcp::acceptor& acceptor, Word clients) {
    for (; clients != 0; --clients) {
        tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
        co_spawn(acceptor.get_executor(), serve(manager, std::move(socket)), rethrow);
    }
}

/// Counts the replies that are right in every word.
awaitable<void> ask(tcp::socket socket, tcp::endpoint server, Word first, Word count, std::atomic<Word>& right) {
    co_await socket.async_connect(server, use_awaitable);
    for (Word number = first; number < first + count; ++number) {
        const Answer expected = number % 10 == 3 ? refused : number % 10 == 7 ? late : served;
        Words words = counting(1 + number % 50, 1 + number);
        if (expected == refused) words.back() = bad_word;
        const Header header{static_cast<Word>(words.size()), expected == late ? 1U : 0U};
        const std::array<asio::const_buffer, 2> message{asio::buffer(&header, sizeof header), asio::buffer(words)};
        co_await async_write(socket, message, use_awaitable);
        Words reply(1 + words.size());
        co_await async_read(socket, asio::buffer(reply), use_awaitable);

        for (Word& word : words) word = expected == served ? 2 * word + 1 : word;
        words.insert(words.begin(), expected);
        if (reply == words) ++right;
    }
    const Header leave;
    co_await async_write(socket, asio::buffer(&leave, sizeof leave), use_awaitable);
}

void serve_clients(TaskManager& manager, int threads) {
    constexpr Word clients = 16;
    constexpr Word requests_each = 25;
    asio::io_context loop;
    tcp::acceptor acceptor(loop, {asio::ip::address_v4::loopback(), 0});
    std::atomic<Word> right = 0;
    co_spawn(loop, accept(manager, acceptor, clients), rethrow);
    for (Word client = 0; client < clients; ++client)
        co_spawn(loop, ask(tcp::socket(loop), acceptor.local_endpoint(), client * requests_each, requests_each, right),
                 rethrow);

    std::vector<std::future<std::size_t>> runs;
    while (std::ssize(runs) < threads) runs.push_back(std::async(std::launch::async, [&] { return loop.run(); }));
    for (std::future<std::size_t>& run : runs) run.get();
    CHECK(right == clients * requests_each);
    CHECK_NOTHROW(manager.wait_all());
}

} // namespace

TEST_CASE_METHOD(Workshop, "an Asio loop serves clients on a socket, and a bad or late request fails no other") {
    serve_clients(start(), GENERATE(1, 3));
}

TEST_CASE_METHOD(Workshop, "an Asio loop serves clients with a real device", "[device][portable]") {
    serve_clients(start(Bench::real), 1);
}

TEST_CASE_METHOD(Workshop, "an Asio loop goes on while a task is awaited, and the handler runs on its thread") {
    start();
    asio::io_context loop;
    Gate gate;
    std::thread::id thread;
    const HTask held = manager->create_task([&] { gate.pass(); }).spawn();
    async_end_of(held, asio::bind_executor(loop, [&](const std::exception_ptr& error) {
                     if (!error) thread = std::this_thread::get_id();
                 }));
    post(loop, [&] { gate.open(); });
    loop.run();
    CHECK(thread == std::this_thread::get_id());
}

TEST_CASE_METHOD(Workshop, "an Asio operation that cannot start gives its handler the reason") {
    start();
    const HTask unspawned = manager->create_task([] {});
    CHECK_HOLDS(message_of<UsageError>([&] { async_end_of(unspawned, asio::use_future).get(); }), "not been spawned");
    unspawned.cancel();
}

} // namespace asio_test
