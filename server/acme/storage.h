/* What ACME keeps on disk. Every call blocks the thread. Files are replaced atomically, and only
 * their owner can read them.
 *
 *     STORAGE/acme/AUTHORITY/account.pem
 *                           /certificates/NAME/certificate.pem   the certificate, chain and key
 *                                             /schedule.json
 *                                             /lock
 */
#pragma once

#include "config/server/acme.h"
#include "server/acme/schedule.h"
#include "tls/private_key.h"

#include <sys/types.h>

/* The folders of the authority, and of one of its names. Release with free. */
char *acme_storage_of_authority(const struct acme_config *config);
char *acme_storage_of_name(const char *authority_folder, const char *name);

/* For root, before it becomes that user: makes STORAGE/acme theirs, unless it is there already. */
MUST_CHECK int acme_storage_create_for(const struct acme_config *config, uid_t user, gid_t group,
                                       struct problem *problem);

/* Loads the key, or stores a new one. Processes that race get the same. NULL on failure. */
struct private_key *acme_storage_account_key(const char *authority_folder, struct problem *problem);

/* The rest take the folder of a name. */

/* Makes the folder. Returns a descriptor that holds the lock until it is closed; -EWOULDBLOCK if
 * someone else has the lock. */
MUST_CHECK int acme_storage_lock(const char *folder, struct problem *problem);

/* Changes whenever the certificate or the schedule does. */
uint64_t acme_storage_stamp(const char *folder);

/* NULL if there is none; with a warning in the log if there is one that is of no use. */
struct tls_certificate *acme_storage_read_certificate(const char *folder, const char *name);

/* Replaces the stored one, but only with a certificate that is for `name` and has not expired.
 * Returns the new one, or NULL. */
struct tls_certificate *acme_storage_write_certificate(const char *folder, const char *name,
                                                       struct slice pem, struct problem *problem);

/* False if there is none that this version can read. */
bool acme_storage_read_schedule(const char *folder, struct acme_schedule *schedule);
MUST_CHECK int acme_storage_write_schedule(const char *folder, const struct acme_schedule *schedule,
                                           struct problem *problem);
