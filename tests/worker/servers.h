/* A private sshd and a private one-node Slurm on loopback, with all their files in the test's
 * folder. They end with the test's process at the latest. */
#pragma once

#include <gio/gio.h>

typedef struct {
  GPtrArray *daemons; /* of GSubprocess */
  char *via;
} Servers;

/* These skip the test and return NULL where the programs are not installed. */
Servers *start_sshd (void);
/* It runs two jobs at a time. Sets SLURM_CONF. */
Servers *start_slurm (void);
void servers_stop (Servers *servers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Servers, servers_stop)
