/* The calls that GCC and Clang may insert even in freestanding code. No library is linked, so a
 * float, a division or a heap call in a program fails the build. The pointers are volatile so
 * that no compiler turns these loops back into calls to themselves. */
#include <stddef.h>

#define ALIAS_OF(function) __attribute__((alias(#function)))

void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        ((volatile char *)to)[i] = ((const char *)from)[i];
    }
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if (to <= from) {
        return memcpy(to, from, size);
    }
    while (size-- > 0) {
        ((volatile char *)to)[size] = ((const char *)from)[size];
    }
    return to;
}

void *memset(void *to, int value, size_t size)
{
    while (size-- > 0) {
        ((volatile char *)to)[size] = (char)value;
    }
    return to;
}

void __aeabi_memset(void *to, size_t size, int value)
{
    memset(to, value, size);
}

void __aeabi_memclr(void *to, size_t size)
{
    memset(to, 0, size);
}

void *__aeabi_memcpy(void *, const void *, size_t) ALIAS_OF(memcpy);
void *__aeabi_memcpy4(void *, const void *, size_t) ALIAS_OF(memcpy);
void *__aeabi_memcpy8(void *, const void *, size_t) ALIAS_OF(memcpy);
void *__aeabi_memmove(void *, const void *, size_t) ALIAS_OF(memmove);
void *__aeabi_memmove4(void *, const void *, size_t) ALIAS_OF(memmove);
void *__aeabi_memmove8(void *, const void *, size_t) ALIAS_OF(memmove);
void __aeabi_memset4(void *, size_t, int) ALIAS_OF(__aeabi_memset);
void __aeabi_memset8(void *, size_t, int) ALIAS_OF(__aeabi_memset);
void __aeabi_memclr4(void *, size_t) ALIAS_OF(__aeabi_memclr);
void __aeabi_memclr8(void *, size_t) ALIAS_OF(__aeabi_memclr);
