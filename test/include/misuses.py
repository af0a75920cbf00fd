"""What must not compile, by the start of its message, and what must.

Each line is the body of a function that has the names of `GIVEN`. `Item` and `Text` are new types in every line, since
a compiler reports each instantiation only once.
"""

# A view that is not contiguous. It stands for `std::ranges::subrange`, which clang 14 cannot compile in libstdc++ 12.
COMMON = """
template <class T> struct Linked { typename std::list<T>::iterator begin() const, end() const; };
template <class T> inline constexpr bool std::ranges::enable_borrowed_range<Linked<T>> = true;
template <class T> struct Copying {
    struct Iterator { T operator*() const; };
    Iterator begin() const, end() const;
    T* data() const;
    int size() const;
};
template <class T> struct Indexing { T operator[](int) const; T* data() const; int size() const; };
template <class T> struct Calling { T operator()(int) const; T* data() const; int size() const; };
template <class T> struct Padded : Calling<T> { const T operator()(int, int) const; int rows() const, cols() const; };
"""

GIVEN = """
struct Item { float value; Item operator+(Item) const; };
struct Text { std::string value; };
struct alignas(256) Wide { float value; };
struct Huge { char bytes[1 << 30]; };
enum Command { Run };
extern TaskManager manager;
extern TaskGroup group;
extern HTask task;
extern Item item, array[4], *pointer;
extern const Item* const const_pointer;
extern std::vector<Item> items;
extern const std::vector<Item> const_items;
extern std::list<Item> list;
extern Buffer<Item> buffer;
extern Text text;
extern Copying<Item> copying;
extern Indexing<Item> indexing;
extern Calling<Item> calling;
extern Padded<Item> padded;
std::vector<Item> temporary();
const std::vector<Item> const_temporary();
"""

GIVEN_WITH_MPI = """
extern mpi::Cluster cluster;
extern mpi::Buffer<Item> spread;
extern mpi::Matrix<Item> matrix;
"""


def writing(name):
    """Every way to write a range."""
    return [f"manager.create_task(Run, inout({name})).spawn();",
            f"group.create_task(Run, overwrite({name})).spawn();",
            f"manager.create_task(Run, reduce({name}, std::plus<>(), Item())).spawn();",
            f"task.set_outData(0, {name}).spawn();"]


def naming(name):
    """Every way to name a range."""
    return writing(name) + [f"manager.create_task(Run, in({name})).spawn();", f"task.set_inData(0, {name}).spawn();"]


def tiling(name):
    return [f"manager.create_task(Run, inout(tile({name}, 2, 0, 0, 1, 1))).spawn();",
            f"manager.create_task(Run, reduce(tile({name}, 2, 0, 0, 1, 1), std::plus<>(), Item())).spawn();"]


def passing(*arguments, to=("manager", "group")):
    return [f"{owner}.create_task(Run, 1, {argument}).spawn();" for argument in arguments for owner in to]


def functions(parameters):
    """Every way to give a CPU function."""
    return [f"manager.register_task(Run, []({parameters}) {{}});",
            f"manager.create_task([]({parameters}) {{}}).spawn();",
            f"group.create_task([](SchedTask&, {parameters}) {{}}).spawn();"]


def natives(parameters):
    return [f"manager.gpu_register_native(Run, []({parameters}) {{}});"]


def adopting(*ranges):
    return [f"manager.create_task(Run, inout(manager.adopt({name}).slice(0, 1))).spawn();" for name in ranges]


MISUSES = {
    "A temporary would be gone":
        naming("temporary()") + naming("const_temporary()") + naming("Item()") + naming("buffer.read()") +
        naming("std::move(items)") + tiling("temporary()") + tiling("const_temporary()") +
        passing("in(Linked<Item>())"),
    "A copy needs the same":
        ["manager.create_copy(items, text).spawn();", "group.create_copy(text, text).spawn();"],
    "A view that gives only copies":
        naming("copying") + tiling("copying") + adopting("copying") + naming("indexing") + naming("calling") +
        naming("padded"),
    "A pointer needs a count":
        naming("pointer") + naming("const_pointer") + naming("items.data()") + naming("&item") +
        adopting("pointer", "items.data()"),
    "A pointer needs a mode and a count":
        passing("pointer", "items.data()", "const_pointer") + ["Arguments(1, pointer);"],
    "A container needs a mode":
        passing("items", "temporary()", "array", "list", "std::span(items)", "std::array<Item, 2>()", "buffer",
                "buffer.read()", "tile(items, 2, 0, 0, 1, 1)", "tile(buffer, 2, 0, 0, 1, 1)", "std::vector<Wide>()",
                "std::array<Wide, 2>()"),
    "A task cannot write a range of const elements":
        writing("const_items") + writing("const_pointer, 4") + writing("manager.adopt(const_items)") +
        tiling("const_items"),
    "A range needs an element type":
        ["manager.create_task(Run, in(static_cast<void*>(pointer), 4)).spawn();",
         "task.set_outData(0, static_cast<const void*>(pointer), 4).spawn();",
         "manager.create_task(Run, reduce(static_cast<volatile void*>(pointer), 4, std::plus<>(), 0)).spawn();",
         "auto bytes = manager.adopt(static_cast<const volatile void*>(pointer), 4);"],
    "A value must be trivially copyable": passing("text") + ["Arguments().add(text);"],
    "A value may be aligned": passing("Wide()"),
    "Local memory holds": passing("local<Text>(4)", "local<Wide>(4)"),
    "Scratch memory holds": passing("scratch<Text>(4)", "scratch<Wide>(4)"),
    "A reduction's operator": passing("reduce(items, [](Item) {}, Item())", "reduce(buffer, std::minus<>(), Item())"),
    "A reduction's identity": passing("reduce(items, std::plus<>(), text)"),
    "A tile is cut from a contiguous":
        tiling("pointer") + tiling("list") + tiling("item") + tiling("tile(items, 2, 0, 0, 1, 1)"),
    "A box is cut from a contiguous":
        passing(*(f"in(box({name}, {{1, 1, 1}}, {{0, 0, 0}}, {{1, 1, 1}}))" for name in ("pointer", "list", "item"))),
    "A param is an integer":
        [f"task.set_param(0, {value}).spawn();" for value in ("1.5", "item", "pointer", "items", "text")],
    "An ND-range has one to three": ["task.NDrange({1, 2, 3, 4}).spawn();"],
    "The callback of then() takes": ["TaskGroup(manager).then([] {});"],
    "A post takes nothing": ["task.set_post([](Item) {}).spawn();", "task.set_post(item).spawn();"],
    "A CPU function takes a range as a std::span": functions("Item*") + functions("int, const Item*"),
    "A CPU function takes a Buffer as": functions("Buffer<Item>") + functions("const Buffer<Item>&"),
    "A CPU function cannot move": functions("Item&&"),
    "A CPU function is a callable that states":
        functions("auto") +
        ["manager.create_task(in(items)).spawn();", "group.create_task(item, 1).spawn();",
         "manager.register_task(Run, pointer);"],
    "A native function takes values":
        natives("const CudaStream&, Item*") + natives("const CudaStream&, std::span<Item>") +
        natives("const CudaStream&, Text") + natives("const CudaStream&, Buffer<Item>"),
    "A native function takes its back end's queue first":
        natives("Item") + natives("") + natives("auto") + natives("std::span<Item>, std::span<Item>"),
    "The function of on_each_worker":
        ["manager.on_each_worker(ANY, [](Item) {});", "manager.on_each_worker(ANY, [](const CudaStream&, int) {});"],
    "A Buffer holds trivially copyable":
        ["manager.create_task(Run, in(manager.allocate<Text>(4))).spawn();"] +
        adopting("text", "std::vector<Text>(4)"),
    "A Buffer of const elements has no write": ["auto view = manager.adopt(const_items).write();"],
    "Only a contiguous container can be moved": adopting("std::move(list)", "Item()", "Linked<Item>()"),
    "A tile or a Buffer cannot be adopted":
        adopting("buffer", "buffer.slice(0, 1)", "tile(items, 2, 0, 0, 1, 1)", "tile(buffer, 2, 0, 0, 1, 1)"),
}

MISUSES_WITH_MPI = {
    "A temporary would be gone": passing("in(temporary())", to=["cluster"]),
    "A pointer needs a count": passing("inout(pointer)", to=["cluster"]),
    "A pointer needs a mode and a count": passing("pointer", to=["cluster"]),
    "A container needs a mode":
        passing("items", "buffer", "spread", "spread.slice(0, 1)", "tile(spread, 2, 0, 0, 1, 1)", "matrix.tile(0, 0)",
                "matrix", to=["cluster"]),
    "A task names a Matrix by its tiles": passing("in(matrix)", "inout(matrix)", to=["cluster"]),
    "Only a Cluster's tasks take distributed elements":
        ["task.set_inData(0, spread).spawn();", "task.set_outData(0, matrix.tile(0, 0)).spawn();"] +
        passing("in(spread)", to=["manager"]),
    "A tile or a Buffer cannot be adopted": adopting("spread"),
    "A reduction's operator": passing("reduce(spread, std::minus<>(), Item())", to=["cluster"]),
    "Ranks exchange rectangles only": passing("in(box(spread, {1, 1, 1}, {0, 0, 0}, {1, 1, 1}))", to=["cluster"]),
    "A tile is cut from a Buffer, not": passing("in(tile(matrix.tile(0, 0), 2, 0, 0, 1, 1))", to=["cluster"]),
    "A Buffer holds trivially copyable":
        passing("in(cluster.allocate<Text>(4))", "in(cluster.allocate_matrix<Text>({}, {}).tile(0, 0))",
                to=["cluster"]),
    "A distributed Buffer's elements cannot be const": passing("in(cluster.allocate<const Item>(4))", to=["cluster"]),
    "A distributed element may be aligned": passing("in(cluster.allocate<Wide>(4))", to=["cluster"]),
    "A distributed element must be smaller": passing("in(cluster.allocate<Huge>(4))", to=["cluster"]),
    "A std::vector<bool> is no array": ["auto flags = cluster.gather(cluster.allocate<bool>(4));"],
}

USES = (
    naming("items") + naming("item") + naming("array") + naming("pointer, 4") + naming("std::span(items)") +
    naming("buffer.slice(0, 1)") + tiling("items") + tiling("buffer") + adopting("items", "temporary()", "pointer, 4") +
    passing("item", "in(const_items)", "in(list)", "inout(text)", "local<Item>(4)") +
    functions("Item, const Text&, std::span<Item>, Tile<const Item>") +
    natives("const CudaStream&, Item, CudaRange<Item>") +
    passing("commute(items)", "commute(pointer, 4)", "commute(tile(buffer, 2, 0, 0, 1, 1))") +
    ["manager.create_copy(const_items, buffer).spawn();", "group.create_copy(buffer.slice(0, 1), item).spawn();"] +
    ["task.set_param(0, Run).NDrange({1, 2, 3}).set_post([](std::exception_ptr) {}).spawn();",
     "Arguments some(item, in(items)), copy(some); group.create_task(Run, copy.add(inout(buffer))).spawn();",
     "manager.create_task([](auto...) {}).set_post([] {}).spawn();",
     "manager.on_each_worker(ANY, [](const CudaStream&) {});",
     "manager.allocate<Item>(4).write()[0] = manager.adopt(const_items).read()[0];"])

# One call of each setter: those that both kinds of task have, and those of each kind alone.
SETTERS = ["NDrange({4})", "no_NDrange()", "set_cpu(ANY)", "set_priority(1)", "set_timeout(std::chrono::seconds(1))",
           'set_name("name")']
SETTERS_OF = {
    "manager": SETTERS + ["set_inData(0, items)", "set_inData(0, pointer, 4)", "set_outData(0, items)",
                          "set_outData(0, pointer, 4)", "set_param(0, 1)", "flip()", "no_flip()", "wait_for(task)",
                          "wait_for(Tag(1))", "set_tag(Tag(1))", "set_post([] {})"],
    "cluster": SETTERS + ["set_rank(0)"],
}

USES_WITH_EIGEN = [
    f"Eigen::MatrixXf whole; Eigen::Vector4f fixed; auto column = whole.col(0); in(fixed); in(column); {use}"
    .replace("Item()", "0")
    for use in naming("whole") + tiling("whole") + adopting("whole", "std::move(whole)")]

USES_WITH_MPI = (
    passing("commute(spread)", to=("cluster",)) +
    passing("in(items)", "inout(spread)", "overwrite(matrix.tile(0, 0))", "in(tile(spread, 2, 0, 0, 1, 1))",
            "reduce(spread, std::plus<>(), Item())", to=["cluster"]) +
    ["items = cluster.gather(cluster.allocate<Item>(4));"])
