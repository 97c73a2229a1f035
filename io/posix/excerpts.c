#include "io/posix/excerpts.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* How many begin at or before the address. */
static int64_t count_up_to(const excerpts_t *excerpts, int64_t address)
{
    int64_t low = 0, high = excerpts->count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (excerpts->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool excerpts_read(const excerpts_t *excerpts, void *buffer, int64_t bytes, int64_t address)
{
    for (int64_t done = 0; done < bytes;) {
        const int64_t place = count_up_to(excerpts, address + done) - 1;
        if (place < 0)
            return false;
        const excerpt_t *from = &excerpts->items[place];
        const int64_t skip = address + done - from->address;
        const int64_t count = min64(bytes - done, from->bytes - skip);
        if (count <= 0)
            return false;
        if (buffer) {
            memset((char *)buffer + done, 0, (size_t)count);
            if (skip < from->kept)
                memcpy((char *)buffer + done, from->data + skip,
                       (size_t)min64(count, from->kept - skip));
        }
        done += count;
    }
    return true;
}

void excerpts_add(excerpts_t *excerpts, excerpt_t added, int64_t *room)
{
    while (added.kept > 0 && added.data[added.kept - 1] == 0)
        added.kept--;
    const int64_t cost = added.kept + (int64_t)sizeof added;
    if (cost > *room || excerpts_read(excerpts, NULL, added.bytes, added.address))
        return;
    *room -= cost;
    added.data = memcpy(NEW(char, added.kept), added.data, (size_t)added.kept);

    /* It takes the place of those that lie within it. */
    const int64_t first = count_up_to(excerpts, added.address - 1),
                  end = added.address + added.bytes;
    int64_t last = first;
    excerpt_t *items = excerpts->items =
        mem_grow(excerpts->items, &excerpts->capacity, excerpts->count + 1, sizeof added);
    while (last < excerpts->count && items[last].address + items[last].bytes <= end)
        free(items[last++].data);
    memmove(items + first + 1, items + last, (size_t)(excerpts->count - last) * sizeof added);
    items[first] = added;
    excerpts->count += first + 1 - last;
}

void excerpts_free(excerpts_t *excerpts)
{
    for (int64_t i = 0; i < excerpts->count; i++)
        free(excerpts->items[i].data);
    free(excerpts->items);
    *excerpts = (excerpts_t){0};
}
