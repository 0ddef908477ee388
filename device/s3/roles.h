/* The services that hand out short-lived keys. Each call asks anew. */
#pragma once

#include "device/s3/http.h"
#include "device/s3/settings.h"

typedef struct {
    const char *arn;
    const char *session_name; /* this and the rest may be NULL */
    const char *external_id;
    const char *duration_s;
} Role;

/* Runs a profile's credential_process, without a shell. */
AwsKeys *role_from_process(const char *command, GError **error);

/* ECS task roles and EKS pod identities. */
bool role_container_is_offered(void);
AwsKeys *role_from_container(Http *http, GError **error);

/* EC2's instance metadata service, version 2. */
AwsKeys *role_from_instance(Http *http, GError **error);

/* STS. */
AwsKeys *role_assume(Http *http, const S3Settings *settings, const Role *role, const AwsKeys *caller,
                     GError **error);
AwsKeys *role_assume_with_token(Http *http, const S3Settings *settings, const Role *role,
                                const char *token_path, GError **error);
