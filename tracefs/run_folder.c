#include "run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

bool is_private(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

int run_folder_open(void)
{
    int folder = open(RUN_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || is_private(folder))
        return folder;
    close(folder);
    errno = ENOTDIR;
    return -1;
}

int run_folder_make(void)
{
    mkdir(RUN_FOLDER, 0700);
    return run_folder_open();
}
