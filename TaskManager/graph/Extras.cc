#include "graph/Extras.h"

namespace ceria::detail {

void IndexedForm::clear() {
    params.clear();
    params_set.clear();
    inputs.clear();
    outputs.clear();
    buffers.clear();
    flip = false;
}

void Folding::clear() {
    is_used = is_pending = has_started = folds_as_it_runs = false;
    device = Node::no_device;
    after.clear();
    commands = 0;
    kernels.clear();
}

bool Extras::has_no_settings() const {
    return !post && awaited_tags.empty() && tags.empty() && priority == 0 && timeout == Clock::duration::zero() &&
           std::holds_alternative<role::Program>(role);
}

void Extras::clear_settings() {
    name.clear();
    post.reset();
    post_takes_error = error_is_handled = was_refused = is_brief = false;
    awaited_tags.clear();
    tags.clear();
    priority = 0;
    timeout = {};
    offset = {};
    role = role::Program();
    if (indexed.is_used()) indexed.clear();
    delivery = {};
    checking.stand_ins.clear();
}

void Extras::take_settings(const Extras& model) {
    name = model.name;
    if (model.post) post = model.post.share();
    post_takes_error = model.post_takes_error;
    awaited_tags = model.awaited_tags;
    tags = model.tags;
    priority = model.priority;
    timeout = model.timeout;
    offset = model.offset;
    deadline = Clock::time_point::max();
    indexed = model.indexed;
    role = model.role;
}

} // namespace ceria::detail
