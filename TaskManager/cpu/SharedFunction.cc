// Lets the replays of a recorded task call one callable, which may not be copyable.

#include <ceria/detail/Function.h>

#include <memory>
#include <new>

namespace ceria::detail {

namespace {

struct Shared {
    FunctionType type;
    Function function;
};
using Owner = std::shared_ptr<Shared>;

Owner& owner_in(void* storage) {
    return *std::launder(static_cast<Owner*>(storage));
}

void call_shared(void* storage, Call& call) {
    owner_in(storage)->function(call);
}

void destroy_shared(void* storage) {
    owner_in(storage).~Owner();
}

void relocate_shared(void* from, void* to) {
    new (to) Owner(std::move(owner_in(from)));
    destroy_shared(from);
}

} // namespace

void Function::make_shared() {
    if (type_->call == call_shared) return;
    auto shared = std::make_shared<Shared>();
    shared->type = {call_shared, relocate_shared, destroy_shared, type_->parameters, type_->lead, type_->is_stateless};
    shared->function = std::move(*this);
    type_ = &shared->type;
    new (storage_.data()) Owner(std::move(shared));
}

Function& Function::unshared() {
    return type_->call == call_shared ? owner_in(storage_.data())->function : *this;
}

Function Function::share() const {
    Function other;
    new (other.storage_.data()) Owner(owner_in(const_cast<std::byte*>(storage_.data())));
    other.type_ = type_;
    return other;
}

} // namespace ceria::detail
