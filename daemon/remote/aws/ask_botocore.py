"""Prints the keys that botocore finds, as a credential_process does. The build embeds this in the daemon.

It exits with the AWS CLI's codes where it finds no botocore or no keys. For any other failure it prints
one line that holds no secret.
"""

import sys

# With `python -c`, a file in the job's directory could replace any module.
sys.path[:] = filter(None, sys.path)

NOT_INSTALLED = 252
NO_KEYS = 253

# Other errors may quote a request, a reply or the output of a credential_process.
QUOTABLE = {
    "FileNotFoundError",
    "InfiniteLoopConfigError",
    "InvalidConfigError",
    "LoginRefreshRequired",
    "MissingDependencyException",
    "NoRegionError",
    "PartialCredentialsError",
    "PermissionError",
    "ProfileNotFound",
    "SSOTokenLoadError",
    "TokenRetrievalError",
    "UnauthorizedSSOTokenError",
}


def describe(error: Exception) -> str:
    name = type(error).__name__
    if operation := getattr(error, "operation_name", None):
        code = getattr(error, "response", {}).get("Error", {}).get("Code", name)
        return f"{operation} answers {code}"
    return f"{name}: {error}" if name in QUOTABLE else name


def main() -> int:
    import json

    try:
        import botocore.session
    except ImportError:
        return NOT_INSTALLED
    try:
        credentials = botocore.session.Session().get_credentials()
        if credentials is None:
            return NO_KEYS
        keys = credentials.get_frozen_credentials()
    except Exception as error:
        print(describe(error))
        return 1
    # botocore has no public name for the expiry. Without it, keys are renewed when the server refuses them.
    expiry = getattr(credentials, "_expiry_time", None)
    printed = {
        "Version": 1,
        "AccessKeyId": keys.access_key,
        "SecretAccessKey": keys.secret_key,
        "SessionToken": keys.token,
        "Expiration": expiry and expiry.isoformat(),
    }
    print(json.dumps(printed))
    return 0


sys.exit(main())
