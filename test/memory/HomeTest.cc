// Where a Buffer and overlapping ranges lie on a device, and when that memory goes back.

#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <atomic>
#include <span>
#include <string>

namespace home_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr std::size_t row = 8192;
constexpr std::size_t row_bytes = row * sizeof(Word);

struct Home : Workshop {
    Home() = default;
    Home(const Home&) = delete;
    Home& operator=(const Home&) = delete;
    ~Home() { manager.reset(); }

    TaskManager& start_with(std::uint64_t budget = 0) {
        Config config = plain_config();
        config.device_memory = budget;
        return start(Bench::scripted, config);
    }

    [[nodiscard]] std::uint64_t copied() const { return manager->stats().bytes_copied; }

    std::atomic<int> freed = 0; ///< Arenas.
};

} // namespace

TEST_CASE_METHOD(Home, "the slices, windows and prefixes of a Buffer need no copy within the device") {
    constexpr std::size_t rows = 40;
    const Buffer<Word> buffer = start_with().adopt(Words(rows * row));
    Words due(rows * row);
    const auto increment = [&](std::size_t first, std::size_t count) {
        task(Increment, GPU_ANY, inout(buffer.slice(first * row, count * row))).spawn().wait();
        for (Word& word : std::span(due).subspan(first * row, count * row)) ++word;
    };
    for (std::size_t i = rows; i-- > 0;) increment(i, 1);
    for (std::size_t i = 0; i + 5 <= rows; ++i) increment(i, 5);
    for (std::size_t i = 1; i <= rows; ++i) increment(0, i);
    CHECK(copied() == 0);
    CHECK(uploaded() == rows * row_bytes);
    CHECK(contents(buffer) == due);
}

TEST_CASE_METHOD(Home, "a range that grows or moves costs copies in proportion to its progress") {
    constexpr std::size_t rows = 400;
    const std::size_t widest = GENERATE(16U, 40U);
    const bool is_lent = GENERATE(false, true);
    // Too little for the Buffer to get a home.
    TaskManager& manager = start_with(rows * row_bytes);
    Words words(rows * row);
    Words due = words;
    Buffer<Word> buffer = is_lent ? Buffer<Word>() : manager.adopt(words);
    // All are spawned before the first runs, since lent bytes stay on a device only while tasks name them.
    Gate gate;
    const HTask opening = manager.create_task([&] { gate.pass(); }).spawn();
    for (std::size_t end = 1; end <= widest + 8; ++end) {
        const std::size_t first = (end - std::min(end, widest)) * row;
        const std::size_t count = end * row - first;
        HTask next = is_lent ? task(Increment, GPU_ANY, inout(&words[first], count))
                             : task(Increment, GPU_ANY, inout(buffer.slice(first, count)));
        next.wait_for(opening).spawn();
        for (Word& word : std::span(due).subspan(first, count)) ++word;
    }
    gate.open();
    manager.wait_all();
    // A new copy at each step would move about half the square of that.
    CHECK(copied() <= 12 * widest * row_bytes);
    buffer = {};
    CHECK(words == due);
}

TEST_CASE_METHOD(Home, "a small Buffer gets its home though half the budget is in use") {
    constexpr std::size_t rows = 20;
    TaskManager& manager = start_with(20 * rows * row_bytes);
    const Buffer<Word> large = manager.allocate<Word>(11 * rows * row);
    task(Increment, GPU_ANY, inout(large)).spawn().wait();
    const Buffer<Word> small = manager.allocate<Word>(rows * row);
    for (std::size_t i = 0; i + 5 <= rows; ++i)
        task(Increment, GPU_ANY, inout(small.slice(i * row, 5 * row))).spawn().wait();
    CHECK(copied() == 0);
    CHECK(manager.stats().evictions == 0);
}

TEST_CASE_METHOD(Home, "a task in the indexed form keeps a Buffer whose last handle goes before the spawn") {
    TaskManager& manager = start_with();
    Word last = 0;
    HTask reader = manager.create_task([&](SchedTask& own) { last = own.get_input<Word>(0).back(); });
    reader.set_inData(0, manager.adopt(counting(row)));
    reader.spawn().wait();
    CHECK(last == row - 1);
}

TEST_CASE_METHOD(Home, "a Buffer that a driver has no room for still works in slices") {
    constexpr std::size_t rows = 64;
    script.free_memory = 2 * detail::MiB + rows * row_bytes / 4;
    const Buffer<Word> buffer = start_with().allocate<Word>(2 * rows * row);
    for (std::size_t i = 0; i < 2 * rows; i += 4)
        task(Increment, GPU_ANY, inout(buffer.slice(i * row, 4 * row))).spawn();
    manager->wait_all();
    CHECK(contents(buffer) == Words(2 * rows * row, 1));
}

TEST_CASE_METHOD(Home, "what a CPU task wrote before any device was found is not taken for zeros") {
    const Buffer<Word> buffer = start_with().allocate<Word>(row);
    task(Number, CPU_ANY, overwrite(buffer)).spawn().wait();
    task(Increment, GPU_ANY, inout(buffer)).spawn();
    CHECK(contents(buffer) == counting(row, 1));
}

TEST_CASE_METHOD(Home, "the counters tell copies from bytes, and leave out the tables") {
    TaskManager& manager = start_with();
    const Buffer<Word> zeros = manager.allocate<Word>(row);
    Words words = counting(row);
    task(Add, GPU_ANY, in(zeros), inout(words)).spawn().wait();
    const Stats one = manager.stats();
    // An upload, a fill and a download.
    CHECK(one.copies == 3);
    CHECK(one.bytes_copied == 0);

    const Recording recording = manager.record([&] {
        for (std::size_t i = 0; i < 4; ++i) task(Increment, GPU_ANY, inout(zeros.slice(i * row / 4, row / 4))).spawn();
    });
    recording.spawn();
    manager.wait_all();
    CHECK(manager.stats().launches == one.launches + 1);
    CHECK(manager.stats().copies == one.copies + 1);
    CHECK(uploaded() == row_bytes);
}

TEST_CASE_METHOD(Home, "device memory that holds nothing goes back, by trim or in time") {
    script.on_call = [&](const std::string& line) { freed += line == "arena 0" ? 1 : 0; };
    TaskManager& manager = start_with();
    Buffer<Word> buffer = manager.allocate<Word>(row);
    task(Increment, GPU_ANY, inout(buffer)).spawn().wait();
    manager.trim();
    CHECK(freed == 0);
    CHECK(contents(buffer) == Words(row, 1));

    buffer = {};
    if (GENERATE(true, false)) {
        manager.trim();
        CHECK(freed == 1);
    } else {
        CHECK(eventually([&] { return freed == 1; }));
    }
    Words words = counting(row);
    task(Increment, GPU_ANY, inout(words)).spawn().wait();
    CHECK(words == counting(row, 1));
}

} // namespace home_test
