#pragma once

// Catch2 2.13 and 3 under one name.
#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <stdexcept>
#include <string>
#include <string_view>

namespace ceria::test {

/// The message of the `E` that `action` throws. Any other outcome fails the test.
template <class E, class Action>
std::string message_of(Action action) {
    try {
        action();
    } catch (const E& error) {
        return error.what();
    }
    throw std::logic_error("nothing was thrown");
}

struct Holding {
    std::string text;
    std::string part;
};

} // namespace ceria::test

/// Checks that `whole` holds `wanted`, and shows both if it does not.
#define CHECK_HOLDS(whole, wanted)                                                                                     \
    do {                                                                                                               \
        const ceria::test::Holding held{std::string(whole), std::string(wanted)};                                      \
        CAPTURE(held.text, held.part);                                                                                 \
        CHECK(held.text.find(held.part) != std::string::npos);                                                         \
    } while (false)
