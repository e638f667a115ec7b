const SECRET_PATH =
  /(^|[/:=])(\.env(?!\.(example|sample|template))(rc|\.|\*|$)|\.(ssh|aws|gnupg|kube|docker|azure)(\/|$)|\.config\/(gh|gcloud)(\/|$)|\.(netrc|npmrc|pypirc|pgpass|my\.cnf|git-credentials|vault-token|dev\.vars)$|id_(rsa|ed25519|ecdsa)$|shadow$|environ$|(credentials|secrets?)(\.(json|ya?ml|toml))?$)|\.(pem|key|p12|tfstate)$/;
const SECRET_VARIABLE = /\$\w{0,60}(KEY|TOKEN|SECRET|PASSW|CREDENTIAL)/i;

export const namesSecret = (text: string): boolean => SECRET_PATH.test(text) || SECRET_VARIABLE.test(text);
