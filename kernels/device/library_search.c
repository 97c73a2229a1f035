#include "kernels/device/library_search.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"

static char *find_in(const char *folder, size_t length, const char *file)
{
    char *path = mem_format("%.*s/%s", (int)length, folder, file);
    if (*folder == '/' && access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

char *library_in_folders(const char *folders, const char *file)
{
    char *path = NULL;
    while (folders && *folders && !path) {
        const size_t length = strcspn(folders, ":");
        path = find_in(folders, length, file);
        folders += length + (folders[length] == ':');
    }
    return path;
}

char *library_in_packages(const char *file)
{
    static const char in_wheel[] = "/h5mill/libh5mill.so";
    Dl_info info;
    char *own = dladdr(in_wheel, &info) ? realpath(info.dli_fname, NULL) : NULL, *path = NULL;
    if (own && strlen(own) > strlen(in_wheel)) {
        const size_t length = strlen(own) - strlen(in_wheel);
        if (strcmp(own + length, in_wheel) == 0)
            path = find_in(own, length, file);
    }
    free(own);
    return path ? path : library_in_folders(getenv("H5MILL_SITE_PACKAGES"), file);
}
