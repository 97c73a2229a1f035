#include "io/posix/catalog.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* HDF5's callbacks examine and read files too, and no argument reaches those. */
static _Thread_local catalog_t *used;

static int compare_entries(const void *first, const void *second)
{
    const catalog_entry_t *a = first, *b = second;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->path, b->path);
}

static void entry_free(void *node)
{
    catalog_entry_t *entry = node;
    if (entry->file)
        file_attach(entry->file, NULL);
    file_close(&entry->file);
    excerpts_free(&entry->excerpts);
    names_free(&entry->names);
    free(entry->path);
    free(entry);
}

catalog_t *catalog_create(int64_t room)
{
    catalog_t *catalog = NEW(catalog_t, 1);
    catalog->room = room;
    catalog->records = true;
    return catalog;
}

void catalog_destroy(catalog_t **catalog)
{
    if (!*catalog)
        return;
    tdestroy((*catalog)->tree, entry_free);
    free((*catalog)->entries.items);
    free(*catalog);
    *catalog = NULL;
}

void catalog_use(catalog_t *catalog)
{
    used = catalog;
}

bool catalog_is_recording(void)
{
    return used && used->records;
}

static catalog_entry_t *find(const catalog_t *catalog, const char *path, entry_kind_t kind)
{
    const catalog_entry_t wanted = {.path = (char *)path, .kind = kind};
    catalog_entry_t **found = tfind(&wanted, &catalog->tree, compare_entries);
    return found ? *found : NULL;
}

catalog_entry_t *catalog_enter(catalog_t *catalog, const char *path, entry_kind_t kind)
{
    catalog_entry_t *entry = find(catalog, path, kind);
    if (entry)
        return entry;
    entry = NEW(catalog_entry_t, 1);
    *entry = (catalog_entry_t){.path = mem_string(path), .kind = kind};
    if (!tsearch(entry, &catalog->tree, compare_entries))
        diag_fatal("out of memory");
    catalog->entries.items = mem_grow(catalog->entries.items, &catalog->entries.capacity,
                                      catalog->entries.count + 1, sizeof(catalog_entry_t *));
    catalog->entries.items[catalog->entries.count++] = entry;
    return entry;
}

catalog_entry_t *catalog_find(const char *path, entry_kind_t kind)
{
    return used ? find(used, path, kind) : NULL;
}

catalog_entry_t *catalog_note(const char *path, entry_kind_t kind)
{
    return catalog_is_recording() ? catalog_enter(used, path, kind) : NULL;
}

void catalog_note_read(catalog_entry_t *entry, const void *buffer, int64_t bytes, int64_t address)
{
    const excerpt_t read = {
        .address = address, .bytes = bytes, .kept = bytes, .data = (char *)buffer};
    if (catalog_is_recording())
        excerpts_add(&entry->excerpts, read, &used->room);
}

char *catalog_real_path(const char *path)
{
    catalog_entry_t *entry = catalog_find(path, ENTRY_FILE);
    if (entry && entry->names.count > 0)
        return mem_string(entry->names.items[0]);
    char *real = realpath(path, NULL);
    if (entry && real)
        PUSH(entry->names, mem_string(real));
    return real;
}

bool catalog_needs_no_real_path(const char *path)
{
    const catalog_entry_t *entry = catalog_find(path, ENTRY_FILE);
    return entry && !used->records && entry->names.count == 0;
}
