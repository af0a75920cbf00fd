#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include "check/Poison.h"

#include <algorithm>
#include <random>
#include <stdexcept>

namespace inspection_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum Careless { Poke = 10 };

/// The command `Poke` sets words [first, end) of its second argument, wherever those are.
struct Checked : Workshop {
    Checked() {
        const Bench bench = GENERATE(Bench::real, Bench::real_in_place);
        Config config = plain_config();
        config.check = true;
        register_kernel(
            start(bench, config), Poke,
            "kernel void poke(int first, global uint* x, int end) { for (int i = first; i < end; ++i) x[i] = 77; }",
            "poke");
        manager->register_task(Poke, [](int first, std::span<const Word> x, int end) {
            std::fill(const_cast<Word*>(x.data()) + first, const_cast<Word*>(x.data()) + end, 77);
        });
    }

    std::string mistake_in(int first, int end, const detail::Argument& range) {
        return message_of<ArgumentError>(
            [&] { manager->create_task(Poke, first, range, end).no_NDrange().set_cpu(where).spawn().wait(); });
    }

    Where where = GENERATE(values<Where>({CPU_ANY, GPU_ANY}));
};

} // namespace

TEST_CASE_METHOD(Checked, "the check names a write to an input, a gap in an overwrite and a write past a range",
                 "[device][portable]") {
    Words x(12);
    const std::span<Word> middle(&x[2], 8);
    const std::string input = mistake_in(3, 4, in(middle));
    CHECK_HOLDS(input, "task \"poke\" (InspectionTest.cc:");
    CHECK_HOLDS(input, "argument 2 is a range of 8 unsigned int, given as an input, but it wrote element 3");
    CHECK(x == Words(12));
    CHECK_HOLDS(mistake_in(0, 7, overwrite(middle)), "left element 7 unwritten");
    CHECK_HOLDS(mistake_in(0, 9, inout(middle)), "wrote past the end, to element 8");
    CHECK_HOLDS(mistake_in(-1, 2, inout(middle)), "wrote before the start");
    CHECK_HOLDS(mistake_in(0, 5, inout(manager->allocate<Word>(9).slice(0, 4))), "wrote past the end");
    CHECK(Words{x[1], x[10]} == Words{0, 0});
}

TEST_CASE_METHOD(Checked, "the check names a host edit of lent or adopted memory", "[device][portable]") {
    Words x(4);
    Words y(4);
    Gate gate;
    const HTask reader =
        task(Assign, where, in(x), overwrite(y)).wait_for(manager->create_task([&] { gate.pass(); }).spawn()).spawn();
    x[2] = 1;
    gate.open();
    CHECK_HOLDS(message_of<UsageError>([&] { reader.wait(); }),
                "argument 1 is a range of 4 unsigned int, and the program changed element 2 while it was lent");

    const Buffer<Word> adopted = manager->adopt(x);
    adopted.write()[0] = 5;
    task(Increment, where, inout(adopted)).spawn().wait();
    x[3] = 9;
    CHECK_HOLDS(message_of<UsageError>([&] { task(Assign, where, in(adopted), overwrite(y)).spawn().wait(); }),
                "element 3 of the adopted array without write()");
    x[1] = 9;
    CHECK_HOLDS(message_of<UsageError>([&] { static_cast<void>(adopted.read()); }), "byte 4");
}

TEST_CASE_METHOD(Checked, "the check changes nothing in a correct program", "[device][portable]") {
    Words matrix(9, 1);
    Words sum(4);
    for (int i = 0; i < 2; ++i) {
        task(Number, where, overwrite(tile(matrix, 3, 1, 1, 2, 2))).spawn();
        task(Increment, where, inout(matrix)).set_post([&] { matrix[4] += 10; }).spawn();
        task(Add, where, in(tile(matrix, 3, 1, 1, 2, 2)), reduce(sum, std::plus{}, 0)).spawn();
        manager->wait_all();
        matrix[0] += 100;
    }
    CHECK(matrix == Words{203, 3, 3, 3, 11, 2, 3, 3, 4});
    CHECK(sum == Words{22, 4, 6, 8});
}

TEST_CASE("a CPU function that holds state is checked in place, and one that holds none on copies") {
    TaskManager manager({.check = true});
    Words x(6);
    const Word* seen = nullptr;
    const auto run = [&](auto function, const detail::Argument& range) {
        return message_of<ArgumentError>([&] { manager.create_task(function, range).spawn().wait(); });
    };
    CHECK_HOLDS(run(
                    [&](std::span<const Word> input) {
                        seen = input.data();
                        x[1] = 3;
                    },
                    in(x)),
                "element 1 of that input changed");
    CHECK(seen == x.data());
    CHECK_HOLDS(run([&](std::span<Word>) { x[0] = x[1] = 1; }, overwrite(x)), "left element 2 unwritten");
    CHECK_HOLDS(run([](std::span<Word> output) { *std::to_address(output.end()) = 1; }, inout(x.data(), 3)),
                "past the end");
}

TEST_CASE("random bytes are not taken for unwritten ones, and a few unwritten bytes are found") {
    using detail::Poison;
    std::mt19937 random(3);
    const Poison poison(5);
    std::vector<std::byte> bytes(1 << 20);
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
    const auto first_unwritten = [&] {
        Poison::Census census(poison, 1);
        census.add(bytes);
        return census.first_unwritten();
    };
    CHECK(first_unwritten() == std::nullopt);
    poison.spread(std::span(bytes).subspan(5000, 6), 5000);
    CHECK(first_unwritten() == 5000U);
}

TEST_CASE("a function that works on copies keeps its children's results and marks") {
    static TaskManager* global = nullptr;
    static Words x;
    TaskManager manager({.check = true});
    global = &manager;
    x = {0, 0, 0};
    const auto parent = [](std::span<Word> own) {
        own[0] = 4;
        global->create_task([](Word& word) { word = 5; }, inout(x[1])).spawn();
        HTask unwanted = global->create_task([](Word&) {}, inout(own[2]));
        unwanted.cancel();
        unwanted.spawn();
    };
    manager.create_task(parent, inout(x)).spawn();
    const HTask sound = manager.create_task([](Word) {}, in(x[1])).spawn();
    CHECK_THROWS_AS(manager.create_task([](Word) {}, in(x[2])).spawn().wait(), Skipped);
    CHECK_NOTHROW(sound.wait());
    CHECK(Words{x[0], x[1]} == Words{4, 5});
    global = nullptr;
}

} // namespace inspection_test
