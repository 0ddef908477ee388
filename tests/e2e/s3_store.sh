# shellcheck shell=bash
# The S3 store against MinIO, through tests/tools/store_tool.c. Credential services are loopback stand-ins.

# The tool exits with the ErrorCode.
USAGE=2 DAMAGED=4 NOT_FOUND=6 STORE_FULL=7 CANCELLED=8

store_at() {
    "${LAUNCHER[@]}" "$BUILD/tests/tools/store_tool" "$@"
}

store() {
    store_at "s3://$BUCKET/in" "$@"
}

new_store() {
    new_bucket
    head -c 3000001 /dev/urandom >big
    echo small >small
}

new_faulty_store() {
    new_store
    start_proxy
}

assert_printed() {
    assert_equal "$*" "$(xargs <stdout)" "the output"
}

assert_listed() {
    assert_equal "$*" "$(sort stdout | xargs)" "the folders"
}

# assert_stored KEY FILE
assert_stored() {
    s3_curl "$BUCKET/$1" -o stored
    assert_same_file "$2" stored
}

# assert_sent TEXT...: each was part of a request to the proxy.
assert_sent() {
    local text
    for text; do
        grep -qiF -e "$text" "$(proxy_file transcript)" || fail "no request holds \"$text\""
    done
}

# fill_folders COUNT: in/1/file and so on.
fill_folders() {
    local number commands=()
    for ((number = 1; number <= $1; number++)); do
        commands+=("put $number/file small")
    done
    store "${commands[@]}"
}

test_put_get_exists_remove() {
    new_store
    touch empty
    exits 0 store "exists a/big" "put a/big small" "put a/big big" "put a/empty empty" "exists a/big" \
        "exists a/empty" "get a/big big.back 3000001" "get a/empty empty.back 0"
    assert_printed no yes yes
    assert_same_file big big.back
    assert_same_file empty empty.back
    assert_stored in/a/big big
    exits $DAMAGED store "get a/big big.back 3000000"
    exits 0 store "remove a/big" "remove a/big" "exists a/big"
    assert_printed no
    exits $NOT_FOUND store "get a/big big.back"
}

test_odd_prefix_is_signed_and_stored_as_typed() {
    new_store
    exits 0 store_at "s3://$BUCKET/a b+ü&=%2f/" "put x/y small" "get x/y back" list
    assert_listed x
    assert_stored a%20b%2B%C3%BC%26%3D%252f/x/y small
}

test_lists_folders_over_several_pages() {
    new_faulty_store
    exits 0 store list
    assert_listed
    AWS_ENDPOINT_URL=$MINIO_URL fill_folders 1005
    store "put loose small"
    store_at "s3://$BUCKET/inner" "put other/file small"
    store list | sort -n >listed
    assert_same_file <(seq 1005) listed
    assert_equal 1 "$(count_requests marker=)"
    exits 0 store_at "s3://$BUCKET" list
    assert_listed in inner
}

test_never_takes_part_of_a_listing_for_all() {
    local page="<ListBucketResult><IsTruncated>true</IsTruncated><Contents><Key>in/a/b</Key></Contents>"
    new_faulty_store
    inject_answer "200 OK" "$page</ListBucketResult>"
    inject_answer "200 OK" "$page</ListBucketResult>"
    refuses 1 store list
    assert_mentions "cuts the listing short"
    inject_answer "200 OK" "${page/true/false}"
    refuses 1 store list
    inject_answer "200 OK" "<html>Welcome</html>"
    refuses 1 store list
}

test_threads_share_connections() {
    new_faulty_store
    store "churn 4"
    assert_equal 120 "$(count_requests)"
    (($(cut -d ' ' -f 1 proxy/requests | sort -u | wc -l) <= 4)) || fail "connections were not reused"
}

test_looking_for_a_file_costs_one_request() {
    new_faulty_store
    store list "exists a" "exists b" "exists c"
    assert_equal 4 "$(count_requests)"
}

test_missing_bucket_is_not_a_missing_file() {
    local command
    new_store
    for command in "get a back" "exists a" "remove a" "put a small" "put a big"; do
        refuses 1 store_at s3://no-such-bucket "$command"
        assert_mentions NoSuchBucket
    done
    refuses $NOT_FOUND store_at s3://no-such-bucket list
}

test_other_refusals_are_not_a_missing_file() {
    new_faulty_store
    inject_error 403 AccessDenied
    inject_error 403 AccessDenied
    refuses 1 store "exists a"
    assert_mentions s3:ListBucket
    inject_answer "404 Not Found" "<html>Not here</html>"
    refuses 1 store "get a back"
    AWS_SECRET_ACCESS_KEY=hunter2hunter2 refuses 1 store "exists a"
    assert_mentions SignatureDoesNotMatch
    ! grep -q hunter2 stderr || fail "the secret was printed"
}

test_full_store() {
    new_faulty_store
    inject_error 507 XMinioStorageFull
    refuses $STORE_FULL store "put a big"
    assert_equal 1 "$(count_requests)"
}

test_retries_each_kind_of_fault() {
    new_faulty_store
    inject_error 503 SlowDown
    inject drop corrupt lose-answer pass
    inject_error 500 InternalError
    inject cut stall pass
    inject_error 429 TooManyRequests
    inject drop pass cut pass
    exits 0 store_at "s3://$BUCKET/in?stall-timeout=1" "put a/b big" "get a/b back" "exists a/b" list
    assert_faults_used
    assert_printed yes a
    assert_same_file big back
    assert_stored in/a/b big
    assert_equal 1 "$(grep -c 'warning: .*SlowDown.*retrying' stderr)"
}

test_rides_out_an_outage() {
    new_faulty_store
    begin_outage
    spawn store "put a big" "get a back"
    wait_until requests_reach 4
    end_outage
    await "$SPAWNED" 0
    assert_same_file big back
}

UNREACHABLE=14

test_gives_up_on_a_long_outage() {
    new_faulty_store
    begin_outage
    refuses "$UNREACHABLE" store_at "s3://$BUCKET?retry-for=1" list
    assert_mentions "kept failing"
}

test_refused_connection_is_an_outage_only_after_an_answer() {
    new_faulty_store
    spawn store_at "s3://$BUCKET?retry-for=3" list "await stopped" list 2>outage-errors
    wait_until test -e stopped.awaited
    stop_proxy
    touch stopped
    await "$SPAWNED" "$UNREACHABLE"
    grep -q "kept failing for 3 s" outage-errors

    refuses 1 store list
    assert_mentions "$PROXY_URL/$BUCKET is right"
}

test_signal_ends_every_wait() {
    new_faulty_store
    store "put a big"
    inject stall
    spawn store_at "s3://$BUCKET/in?stall-timeout=3600" "get a back"
    wait_until requests_reach 2
    kill "$SPAWNED"
    await "$SPAWNED" $CANCELLED

    begin_outage
    spawn store_at "s3://$BUCKET/in?retry-for=3600" list
    wait_until requests_reach 4
    kill "$SPAWNED"
    await "$SPAWNED" $CANCELLED
}

test_rate_limit() {
    new_store
    store "open s3://$BUCKET/in 10000000" "put quick big"
    assert_stored in/quick big

    # Without the limit, this put would end within the grace that a signal leaves.
    touch start
    spawn store "open s3://$BUCKET/in 100" "await start" "put slow big"
    wait_until test -e start.awaited
    kill "$SPAWNED"
    await "$SPAWNED" $CANCELLED
    exits 0 store "exists slow"
    assert_printed no
}

test_snowball_subset() {
    SERVERS=private MINIO_SITE_REGION=snow new_faulty_store
    export AWS_REGION=snow
    act_as_snowball
    exits 0 store "put a/1 big" "put a/b/2 small" "put c/3 small" "put d/4 small" "put top small" \
        "get a/1 back" "remove d/4" list
    assert_listed a c
    assert_same_file big back
    inject_error 501 NotImplemented
    exits 0 store list
    assert_listed a c
}

test_follows_the_region() {
    SERVERS=private MINIO_SITE_REGION=eu-west-3 new_faulty_store
    store "put a big" "get a back"
    assert_equal 3 "$(count_requests)"
    exits 0 store "exists a"
    assert_printed yes
    inject_answer $'301 Moved Permanently\nx-amz-bucket-region: eu-west-3' ""
    store list
}

test_host_style() {
    new_faulty_store
    exits 0 store_at "s3://$BUCKET/in?addressing=host&endpoint=${PROXY_URL/127.0.0.1/localhost}" "put a/b small" list
    assert_listed a
    assert_sent "Host: $BUCKET.localhost:" "PUT /in/a/b "
    assert_stored in/a/b small
}

# make_certificate DIR
make_certificate() {
    mkdir -p "$1"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=device \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$1/private.key" -out "$1/public.crt" 2>/dev/null
}

test_checks_certificates() {
    local authority=$WORKSPACE/minio.store/certs/public.crt
    make_certificate minio.store/certs
    make_certificate other
    SERVERS=private MINIO_SCHEME=https CURL_CA_BUNDLE=$authority new_store

    refuses 1 store list
    assert_mentions certificate AWS_CA_BUNDLE
    AWS_CA_BUNDLE=other/public.crt refuses 1 store list
    AWS_CA_BUNDLE=missing.crt refuses 1 store list
    AWS_CA_BUNDLE=$authority AWS_ENDPOINT_URL=https://localhost:$MINIO_PORT refuses 1 store list

    AWS_CA_BUNDLE=$authority store "put a big"
    AWS_CA_BUNDLE=other/public.crt store_at "s3://$BUCKET/in?ca-bundle=$authority" "get a back"
    assert_same_file big back
    printf '[default]\nca_bundle = %s\n' "$authority" >aws-config
    store list
}

# Credentials

# new_session prints an answer of STS with fresh keys, and sets SESSION_ID, SESSION_SECRET and SESSION_TOKEN.
new_session() {
    local answer
    answer=$(curl -qsSf --aws-sigv4 aws:amz:us-east-1:sts -u "$MINIO_KEY:$MINIO_SECRET" \
        -d 'Action=AssumeRole&Version=2011-06-15' "$MINIO_URL/")
    [[ $answer =~ Id\>([^\<]+).*AccessKey\>([^\<]+).*SessionToken\>([^\<]+) ]]
    SESSION_ID=${BASH_REMATCH[1]} SESSION_SECRET=${BASH_REMATCH[2]} SESSION_TOKEN=${BASH_REMATCH[3]}
    echo "$answer"
}

# session_json TOKEN_MEMBER EXPIRY
session_json() {
    printf '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "%s", "%s": "%s", "Expiration": "%s"}' \
        "$SESSION_ID" "$SESSION_SECRET" "$1" "$SESSION_TOKEN" "$(date -ud "$2" +%FT%TZ)"
}

# A store without keys, and a second proxy at SERVICE_URL, which `service FUNCTION...` steers.
new_store_and_service() {
    new_faulty_store
    launch_proxy service
    SERVICE_URL=$PROXY_URL
    export AWS_ENDPOINT_URL_STS=$SERVICE_URL
    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
}

service() {
    PROXY=service "$@"
}

# offer_session EXPIRY: the service's next answer.
offer_session() {
    new_session >/dev/null
    service inject_answer "200 OK" "$(session_json Token "$1")"
}

test_no_credentials() {
    new_store_and_service
    AWS_EC2_METADATA_SERVICE_ENDPOINT=$SERVICE_URL refuses 1 store list
    assert_mentions "no credentials" AWS_ACCESS_KEY_ID
    assert_equal 0 "$(service count_requests)"
    AWS_ACCESS_KEY_ID=$MINIO_KEY exits 1 store list
    assert_mentions "secret access key is missing"
    AWS_PROFILE=absent refuses $USAGE store list
    assert_equal 0 "$(count_requests)"
}

test_session_token() {
    new_store
    new_session >/dev/null
    export AWS_ACCESS_KEY_ID=$SESSION_ID AWS_SECRET_ACCESS_KEY=$SESSION_SECRET
    refuses 1 store list
    AWS_SESSION_TOKEN=$SESSION_TOKEN store "put a big" list
}

test_two_stores_with_different_credentials() {
    new_faulty_store
    new_session >/dev/null
    printf '[profile device]\nendpoint_url = %s\n' "$PROXY_URL" >aws-config
    printf '[device]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n' \
        "$SESSION_ID" "$SESSION_SECRET" "$SESSION_TOKEN" >aws-credentials
    AWS_ENDPOINT_URL=$MINIO_URL store "put a small" "open s3://$BUCKET/in?profile=device" "get a back"
    assert_equal 1 "$(count_requests)"
    assert_sent "Credential=$SESSION_ID/"
}

test_rereads_a_profile_whose_keys_expired() {
    new_store_and_service
    printf '[default]\naws_access_key_id=%s\naws_secret_access_key=%s\n' "$MINIO_KEY" "$MINIO_SECRET" >aws-credentials
    spawn store list "await renewed" "exists a" list
    wait_until test -e renewed.awaited
    new_session >/dev/null
    printf '[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n' \
        "$SESSION_ID" "$SESSION_SECRET" "$SESSION_TOKEN" >aws-credentials
    inject_error 400 ExpiredToken
    inject_error 400 ExpiredToken
    touch renewed
    await "$SPAWNED" 0
    assert_sent "Credential=$SESSION_ID/"
}

test_credential_process() {
    new_store_and_service
    new_session >/dev/null
    session_json SessionToken "1 hour" >"the keys"
    printf '[profile tool]\ncredential_process = cat "the keys"\n[default]\ncredential_process = false\n' >aws-config
    AWS_PROFILE=tool store list
    exits 1 store list
    assert_mentions credential_process
}

test_assumes_a_chain_of_roles() {
    new_store_and_service
    cat >aws-config <<-END
		[default]
		role_arn = arn:aws:iam::1:role/outer
		external_id = a&b
		source_profile = inner
		[profile inner]
		role_arn = arn:aws:iam::1:role/inner
		source_profile = own
		[profile own]
		role_arn = arn:aws:iam::1:role/own
		source_profile = own
		aws_access_key_id = $MINIO_KEY
		aws_secret_access_key = $MINIO_SECRET
		[profile circle]
		role_arn = arn:aws:iam::1:role/circle
		source_profile = circle
	END
    # MinIO checks the first signature, but lets no session start another.
    service inject pass
    new_session >answer
    service inject_answer "200 OK" "$(<answer)"
    store list
    service assert_sent role%2Finner role%2Fouter ExternalId=a%26b /sts/aws4_request x-amz-security-token
    assert_sent "Credential=$SESSION_ID/"
    AWS_PROFILE=own store list
    service assert_sent role%2Fown
    AWS_PROFILE=circle exits 1 store list
    assert_mentions "in a circle"
}

test_web_identity() {
    new_store_and_service
    echo "signed+token" >token
    export AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=arn:aws:iam::1:role/pod
    service inject_error 503 ServiceUnavailable
    service inject_answer "200 OK" "$(new_session)"
    store list list
    service assert_sent Action=AssumeRoleWithWebIdentity WebIdentityToken=signed%2Btoken
    assert_equal 2 "$(service count_requests)"
    service inject_error 400 InvalidIdentityToken
    exits 1 store list
    assert_mentions "web identity.*InvalidIdentityToken"
}

test_container_role_is_refreshed() {
    new_store_and_service
    echo "pod-token" >token
    export AWS_CONTAINER_CREDENTIALS_FULL_URI=$SERVICE_URL/keys AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token
    offer_session "1 minute ago"
    service inject_error 403 NotNow
    offer_session "1 hour"
    store list list list
    assert_equal 3 "$(service count_requests 'GET /keys')"
    service assert_sent "Authorization: pod-token"
    assert_equal 2 "$(grep -c "Credential=$SESSION_ID/" proxy/transcript)"

    AWS_CONTAINER_CREDENTIALS_FULL_URI=http://user@${SERVICE_URL#http://}/keys exits 1 store list
    assert_mentions "must use https"
    assert_equal 3 "$(service count_requests)"
}

# offer_instance_role EXPIRY
offer_instance_role() {
    service inject_answer "200 OK" instance-token
    service inject_answer "200 OK" loader-role
    offer_session "$1"
}

test_instance_role_is_refreshed() {
    new_store_and_service
    export AWS_EC2_METADATA_SERVICE_ENDPOINT=$SERVICE_URL/ AWS_EC2_METADATA_DISABLED=false
    offer_instance_role "1 hour"
    offer_instance_role "1 hour"
    inject pass
    inject_error 400 ExpiredToken
    store list list list
    service assert_faults_used
    service assert_sent "PUT /latest/api/token " "X-aws-ec2-metadata-token: instance-token" \
        "GET /latest/meta-data/iam/security-credentials/loader-role "
    assert_sent "Credential=$SESSION_ID/"
}
