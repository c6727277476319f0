// The system's Python, in a program that carries the sanitizers' runtime and so can load an instrumented libedgetpu.
// A preloaded runtime would pass to every child, and clash there with the one that tpud and tpuctl have built in.

#include <Python.h>

#include <algorithm>
#include <cstdlib>

/// Weak, since ThreadSanitizer has no such function.
extern "C" [[gnu::weak]] void __lsan_ignore_object(const void* block);

namespace {

/// Python loses a few of its own objects. What a library takes from malloc is still checked.
void* exempt_from_leak_check(void* block) {
    if (block && &__lsan_ignore_object) __lsan_ignore_object(block);
    return block;
}

/// Python asks that an empty block have an address too.
std::size_t nonzero(std::size_t size) { return std::max<std::size_t>(size, 1); }

void* allocate(void*, std::size_t size) { return exempt_from_leak_check(std::malloc(nonzero(size))); }

void* allocate_zeros(void*, std::size_t count, std::size_t size) {
    return exempt_from_leak_check(std::calloc(nonzero(count), nonzero(size)));
}

void* resize(void*, void* block, std::size_t size) {
    return exempt_from_leak_check(std::realloc(block, nonzero(size)));
}

void release(void*, void* block) { std::free(block); }

}  // namespace

int main(int argc, char** argv) {
    // Python's own pools would hide the bounds of a tensor's buffer from the sanitizer.
    PyMemAllocatorEx allocator{nullptr, allocate, allocate_zeros, resize, release};
    for (const auto domain : {PYMEM_DOMAIN_RAW, PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ})
        PyMem_SetAllocator(domain, &allocator);
    return Py_BytesMain(argc, argv);
}
