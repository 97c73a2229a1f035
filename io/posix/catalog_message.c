/* A name may mean another file on another rank: a copy on each host's own disk, or a relative path
 * from another folder. The receiver therefore examines one file of each file system in a message,
 * and takes the entries of that file system only if it finds the sender's file. That also gives
 * it its own number for the device, which differs between the clients of a network file system. */
#include "io/posix/catalog_message.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t entries, node;
    ino_t working_folder;
} message_head_t;

/* The path follows, then the names, and then each excerpt with its data. */
typedef struct {
    int64_t kind, names, excerpts, system;
    file_identity_t identity;
} entry_head_t;

static ino_t working_folder(void)
{
    bool exists = false;
    file_identity_t folder = {0};
    (void)path_examine(".", &exists, &folder, &(diag_t){0}); /* then no relative path opens */
    return folder.inode;
}

static void put(catalog_message_t *message, const void *data, int64_t bytes)
{
    message->items = mem_grow(message->items, &message->capacity, message->count + bytes, 1);
    memcpy(message->items + message->count, data, (size_t)bytes);
    message->count += bytes;
}

static void put_text(catalog_message_t *message, const char *text)
{
    put(message, text, (int64_t)strlen(text) + 1);
}

static void put_entry(catalog_message_t *message, const catalog_entry_t *entry)
{
    entry_head_t head = {
        .kind = entry->kind, .names = entry->names.count, .excerpts = entry->excerpts.count};
    if (entry->file) {
        head.system = file_system(entry->file);
        head.identity = file_identity(entry->file);
    }
    put(message, &head, sizeof head);
    put_text(message, entry->path);
    for (int64_t i = 0; i < head.names; i++)
        put_text(message, entry->names.items[i]);
    for (int64_t i = 0; i < head.excerpts; i++) {
        const excerpt_t *excerpt = &entry->excerpts.items[i];
        put(message, excerpt, offsetof(excerpt_t, data));
        put(message, excerpt->data, excerpt->kept);
    }
}

catalog_message_t catalog_pack(const catalog_t *catalog, int node, bool with_globs)
{
    catalog_message_t message = {0};
    message_head_t head = {.node = node, .working_folder = working_folder()};
    put(&message, &head, sizeof head);
    /* Files come first, since they decide whether the others are taken. */
    for (entry_kind_t kind = ENTRY_FILE; kind < ENTRY_KINDS; kind++)
        for (int64_t i = 0; i < catalog->entries.count; i++)
            if (catalog->entries.items[i]->kind == kind && (with_globs || kind != ENTRY_GLOB)) {
                put_entry(&message, catalog->entries.items[i]);
                head.entries++;
            }
    memcpy(message.items, &head, sizeof head);
    return message;
}

/* One of the sender's file systems, as reached by absolute paths or by relative ones. */
typedef struct {
    dev_t theirs, ours;
    bool is_relative, is_shared;
} mount_t;

typedef struct {
    catalog_t *catalog;
    const char *at;
    bool sender_checks, same_node, same_folder;
    bool differs; /* some file system is not shared */
    LIST(mount_t) mounts;
} reader_t;

static void take(reader_t *reader, void *data, size_t bytes)
{
    memcpy(data, reader->at, bytes);
    reader->at += bytes;
}

static const char *take_text(reader_t *reader)
{
    const char *text = reader->at;
    reader->at += strlen(text) + 1;
    return text;
}

static mount_t find_mount(reader_t *reader, const char *path, const entry_head_t *head)
{
    mount_t mount = {.theirs = head->identity.device, .is_relative = path[0] != '/'};
    for (int64_t i = 0; i < reader->mounts.count; i++) {
        const mount_t *known = &reader->mounts.items[i];
        if (known->theirs == mount.theirs && known->is_relative == mount.is_relative)
            return *known;
    }
    bool exists = false;
    file_identity_t own = {0};
    (void)path_examine(path, &exists, &own, &(diag_t){0}); /* opening it will say what is wrong */
    mount.ours = own.device;
    /* One file speaks for the rest only where a server numbers the inodes. The disks of two hosts
     * can agree in everything, and clients of FUSE or SMB may number files as they meet them. */
    const bool has_server = head->system == SYSTEM_NETWORK || head->system == SYSTEM_PARALLEL;
    mount.is_shared = exists && own.inode == head->identity.inode &&
                      file_identity_same_version(own, head->identity) &&
                      (has_server || (reader->same_node && mount.ours == mount.theirs));
    reader->differs |= !mount.is_shared;
    PUSH(reader->mounts, mount);
    return mount;
}

static catalog_entry_t *accept_file(reader_t *reader, const char *path, entry_head_t *head)
{
    const mount_t mount = find_mount(reader, path, head);
    if (!mount.is_shared)
        return NULL;
    head->identity.device = mount.ours;
    catalog_entry_t *entry = catalog_enter(reader->catalog, path, ENTRY_FILE);
    if (!entry->file) {
        entry->file =
            file_adopt(path, head->identity, (file_system_t)head->system, reader->sender_checks);
        file_attach(entry->file, entry);
    }
    const file_identity_t known = file_identity(entry->file);
    const bool same = file_identity_equal(known, head->identity) &&
                      file_identity_same_version(known, head->identity);
    return same ? entry : NULL;
}

/* NULL if the entry may not hold for this rank. */
static catalog_entry_t *accept(reader_t *reader, const char *path, entry_head_t *head)
{
    if (path[0] != '/' && !reader->same_folder)
        return NULL;
    if (head->kind == ENTRY_FILE)
        return accept_file(reader, path, head);
    if (reader->differs)
        return NULL;
    return catalog_enter(reader->catalog, path, (entry_kind_t)head->kind);
}

static void merge_entry(reader_t *reader)
{
    entry_head_t head;
    take(reader, &head, sizeof head);
    const char *path = take_text(reader);
    catalog_entry_t *entry = accept(reader, path, &head);
    const bool lacks_names = entry && entry->names.count == 0;
    for (int64_t i = 0; i < head.names; i++) {
        const char *name = take_text(reader);
        if (lacks_names)
            PUSH(entry->names, mem_string(name));
    }
    for (int64_t i = 0; i < head.excerpts; i++) {
        excerpt_t excerpt = {0};
        take(reader, &excerpt, offsetof(excerpt_t, data));
        excerpt.data = (char *)reader->at;
        reader->at += excerpt.kept;
        if (entry)
            excerpts_add(&entry->excerpts, excerpt, &reader->catalog->room);
    }
}

void catalog_merge(catalog_t *catalog, int node, const char *messages, int64_t bytes,
                   bool sender_checks)
{
    const ino_t folder = working_folder();
    for (int64_t done = 0; done < bytes;) {
        reader_t reader = {
            .catalog = catalog, .at = messages + done, .sender_checks = sender_checks};
        message_head_t head;
        take(&reader, &head, sizeof head);
        reader.same_node = head.node == node;
        reader.same_folder = head.working_folder == folder;
        for (int64_t i = 0; i < head.entries; i++)
            merge_entry(&reader);
        free(reader.mounts.items);
        done = reader.at - messages;
    }
}
