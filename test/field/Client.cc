// A program that runs one kernel file, for the cases that take whole processes. See process_test.py.
//
// Usage: field_client FILE OPTIONS [HABIT]
// It prints what `answer` wrote, the programs built and the cache hits.

#include <ceria/ceria.h>

#include <array>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <locale>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

/// Writes 1234.5 as `1.234,5`.
struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
};

void use_commas() {
    std::locale::global(std::locale(std::locale::classic(), new Commas));
    std::setlocale(LC_ALL, ""); // NOLINT(concurrency-mt-unsafe): no other thread runs yet
    if (std::to_string(0.5).find(',') == std::string::npos) throw std::runtime_error("the locale has no decimal comma");
}

/// Goes after `main` has returned, and prints what tasks that nobody waited for have left.
struct Survivor {
    Survivor() = default;
    Survivor(const Survivor&) = delete;
    Survivor& operator=(const Survivor&) = delete;
    ~Survivor() { // NOLINT(bugprone-exception-escape): it fails the test, as it should
        if (task) std::printf("at exit: %s %d %d\n", task.done() ? "done" : "unfinished", lent[0], buffer.read()[0]);
    }

    std::array<int, 1> lent{};
    ceria::Buffer<int> buffer;
    ceria::HTask task;
} survivor;

ceria::TaskManager* immortal = nullptr;

void leave_tasks(ceria::TaskManager& manager) {
    survivor.buffer = manager.allocate<int>(1);
    for (int i = 0; i < 500; ++i) {
        manager.create_task(0, inout(survivor.buffer)).no_NDrange().spawn();
        survivor.task = manager.create_task(0, ceria::inout(survivor.lent)).no_NDrange().spawn();
    }
}

} // namespace

int main(int argc, char** argv) try {
    if (argc < 3) throw std::runtime_error("usage: field_client FILE OPTIONS [commas|handles|leak|exit]");
    const std::string_view habit = argc > 3 ? argv[3] : "";
    if (habit == "commas") use_commas();

    std::unique_ptr<ceria::TaskManager> manager = std::make_unique<ceria::TaskManager>();
    manager->gpu_register_task(0, argv[1], "answer", argv[2]);
    if (habit == "handles" || habit == "leak" || habit == "exit") {
        leave_tasks(*manager);
        if (habit == "leak") immortal = manager.release();
        if (habit == "exit") std::exit(0); // NOLINT(concurrency-mt-unsafe): that is the case under test
        return 0;
    }
    std::array<int, 1> answer{};
    manager->create_task(0, ceria::inout(answer)).no_NDrange().spawn().wait();
    const ceria::Stats stats = manager->stats();
    std::printf("%d built=%d hits=%d\n", answer[0], static_cast<int>(stats.programs_built),
                static_cast<int>(stats.cache_hits));
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
