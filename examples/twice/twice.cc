// Doubles an array twice on a device, in Cerium's indexed form: into a second array, then in place.

#include <ceria/ceria.h>

#include <cerrno>
#include <exception>
#include <iostream>
#include <system_error>
#include <vector>

enum Command { Twice, TwiceInPlace };

int main() try {
    const std::vector<int> x{1, 2, 3, 4, 5, 6, 7, 8};
    std::vector<int> y(x.size());

    ceria::TaskManager manager;
    for (const char* file : {"twice.cl", "twice.cu"}) { // A card that runs both takes the second.
        manager.gpu_register_task(Twice, file, "twice");
        manager.gpu_register_task(TwiceInPlace, file, "twice_in_place");
    }

    ceria::HTask first = manager.create_task(Twice);
    first.set_param(0, x.size()).set_inData(0, x).set_outData(0, y);
    first.NDrange({x.size()}).set_cpu(ceria::GPU_ANY).spawn();

    // This task reads y, so it follows the first.
    ceria::HTask second = manager.create_task(TwiceInPlace);
    second.set_param(0, y.size()).set_inData(0, y).flip();
    second.NDrange({y.size()}).set_cpu(ceria::GPU_ANY).spawn();

    manager.wait_all();
    const ceria::DeviceInfo device = manager.devices().front();
    std::cerr << "twice: ran on " << device.name << " through " << (device.has_backend("CUDA") ? "CUDA\n" : "OpenCL\n");
    for (std::size_t i = 0; i < x.size(); ++i) std::cout << x[i] << " -> " << y[i] << '\n';
    if (!std::cout.flush()) throw std::system_error(errno, std::generic_category(), "standard output");
} catch (const std::exception& error) {
    std::cerr << "twice: " << error.what() << '\n';
    return 1;
}
