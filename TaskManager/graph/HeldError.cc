#include "graph/HeldError.h"

#include <utility>

namespace ceria::detail {

namespace {

thread_local std::vector<std::exception_ptr>* collected_errors = nullptr;

} // namespace

HeldError::HeldError(std::exception_ptr error) : held_(error ? new Held(std::move(error)) : nullptr) {}

// NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is kept, not thrown
HeldError::Held::Held(std::exception_ptr thrown) : error(std::move(thrown)) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& exception) {
        message = exception.what();
    } catch (...) {
        message = "an exception that is no std::exception";
    }
}

HeldError::Held::~Held() {
    if (collected_errors != nullptr) collected_errors->push_back(std::move(error));
}

HeldError::Collector::Collector(std::vector<std::exception_ptr>& dropped) {
    collected_errors = &dropped;
}

HeldError::Collector::~Collector() {
    collected_errors = nullptr;
}

} // namespace ceria::detail
