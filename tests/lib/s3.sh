# shellcheck shell=bash
# MinIO as a server (see servers.sh), and the faulty proxy in front of it.

MINIO_KEY=ferryman MINIO_SECRET=ferryman-secret

minio_program() {
    command -v minio || echo "$TOOLS_DIR/minio-server/bin/minio"
}

minio_installed() {
    [[ -x $(minio_program) ]]
}

# It speaks TLS if DIR/certs holds public.crt and private.key. MINIO_* variables are passed on.
minio_start() {
    local scheme=http
    [[ ! -e $2/certs/public.crt ]] || scheme=https
    mkdir -p "$2/data" "$2/certs"
    # In a session of its own, so that it outlives the test that started it.
    (
        HOME=$2 MINIO_ROOT_USER=$MINIO_KEY MINIO_ROOT_PASSWORD=$MINIO_SECRET MINIO_DOMAIN=localhost \
            MINIO_UPDATE=off MINIO_BROWSER=off setsid "$(minio_program)" server --quiet \
            --address "127.0.0.1:$3" --certs-dir "$2/certs" "$2/data" </dev/null &>"$2/log" &
        echo $! >"$2/pid"
    )
    wait_until curl -qsSf --noproxy '*' --cacert "$2/certs/public.crt" -o /dev/null \
        "$scheme://127.0.0.1:$3/minio/health/cluster"
}

minio_stop() {
    kill -KILL "$(<"$2/pid")"
}

# s3_curl PATH [CURL_OPTION...]: a request straight to MinIO, without dbferry's code.
s3_curl() {
    curl -qsSf --aws-sigv4 "aws:amz:${MINIO_SITE_REGION:-us-east-1}:s3" -u "$MINIO_KEY:$MINIO_SECRET" \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:2}" "$MINIO_URL/$1"
}

# new_bucket sets BUCKET and MINIO_URL, and exports what leads dbferry there. SERVERS=private picks the kind
# of server, and MINIO_SCHEME=https goes with certificates.
new_bucket() {
    export no_proxy='*'
    "${SERVERS:-shared}_server" minio store
    BUCKET=bucket-${NAME//_/-}
    # shellcheck disable=SC2153
    MINIO_PORT=$PORT
    MINIO_URL=${MINIO_SCHEME:-http}://127.0.0.1:$PORT
    export AWS_ENDPOINT_URL=$MINIO_URL AWS_ACCESS_KEY_ID=$MINIO_KEY AWS_SECRET_ACCESS_KEY=$MINIO_SECRET
    export AWS_CONFIG_FILE=$WORKSPACE/aws-config AWS_SHARED_CREDENTIALS_FILE=$WORKSPACE/aws-credentials
    s3_curl "$BUCKET" -X PUT
}

# launch_proxy NAME sets PROXY_URL. The folder $WORKSPACE/NAME steers it: see tests/tools/faulty_proxy.c.
launch_proxy() {
    local port
    port=$(free_port)
    mkdir "$WORKSPACE/$1"
    touch "$WORKSPACE/$1/requests"
    AWS_ACCESS_KEY_ID=$MINIO_KEY AWS_SECRET_ACCESS_KEY=$MINIO_SECRET \
        "$BUILD/tests/tools/faulty_proxy" "$port" "$MINIO_PORT" "$WORKSPACE/$1" &
    echo $! >"$WORKSPACE/$1/pid"
    wait_until test -e "$WORKSPACE/$1/ready"
    PROXY_URL=http://127.0.0.1:$port
}

# After new_bucket: sends dbferry's requests through the proxy. It ends with the test.
start_proxy() {
    launch_proxy proxy
    export AWS_ENDPOINT_URL=$PROXY_URL
}

# The functions below act on that proxy, or on the one that $PROXY names.
proxy_file() {
    echo "$WORKSPACE/${PROXY:-proxy}/$1"
}

stop_proxy() {
    local pid
    pid=$(<"$(proxy_file pid)")
    kill "$pid"
    await "$pid" 143
}

# inject FAULT...: one for each of the next requests. Call it while no request is under way.
inject() {
    printf '%s\n' "$@" >>"$(proxy_file faults)"
}

# inject_answer HEAD BODY, where HEAD is a status and maybe a line with a header.
inject_answer() {
    local file
    file=$(mktemp "$(proxy_file answer.XXXXXX)")
    printf '%s\n\n%s' "${1//$'\n'/$'\r\n'}" "$2" >"$file"
    inject "answer ${file##*/}"
}

# inject_error STATUS CODE
inject_error() {
    inject_answer "$1 Error" "<Error><Code>$2</Code><Message>injected</Message></Error>"
}

assert_faults_used() {
    assert_equal "" "$(<"$(proxy_file faults)")" "unused faults"
}

begin_outage() {
    touch "$(proxy_file outage)"
}

end_outage() {
    rm "$(proxy_file outage)"
}

act_as_snowball() {
    touch "$(proxy_file snowball)"
}

# count_requests [REGEX], matched against "CONNECTION METHOD TARGET".
count_requests() {
    grep -cE -e "${1:-.}" "$(proxy_file requests)" || true
}

# requests_reach COUNT [REGEX]
requests_reach() {
    (($(count_requests "${2:-}") >= $1))
}
