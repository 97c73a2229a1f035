/* Finds a library that is loaded on first use, without loading it. Both return a path to free, or
 * NULL where there is no such file. */
#pragma once

/* In `folders`, a list with colons, or NULL. Only absolute ones count. */
char *library_in_folders(const char *folders, const char *file);

/* Among Python's packages: those beside h5mill's own, and those in H5MILL_SITE_PACKAGES. */
char *library_in_packages(const char *file);
