/* The variables that make an unchanged job beat and take captures. */
#pragma once

#include "cli/run/job_dir.h"

/* Sets them in this process, which is about to become the job. */
void environment_prepare(const JobDir *dir);
