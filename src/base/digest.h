/* 64-bit FNV-1a, to notice that something has changed. Digests are stored in outputs and in saved
 * state, so these functions must give the same values in every release. */
#pragma once

#include <stdint.h>
#include <string.h>

#define DIGEST_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t digest_bytes(uint64_t digest, const void *bytes, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return digest;
}

/* With its NUL. */
static inline uint64_t digest_text(uint64_t digest, const char *text)
{
    return digest_bytes(digest, text, (int64_t)strlen(text) + 1);
}

/* Each as eight bytes, the lowest first. */
static inline uint64_t digest_words(uint64_t digest, const int64_t *words, int64_t count)
{
    for (int64_t i = 0; i < 8 * count; i++)
        digest =
            digest_bytes(digest, &(uint8_t){(uint8_t)((uint64_t)words[i / 8] >> i % 8 * 8)}, 1);
    return digest;
}

static inline uint64_t digest_word(uint64_t digest, int64_t word)
{
    return digest_words(digest, &word, 1);
}
