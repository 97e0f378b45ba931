"""Lines that hold a secret, and lines that only look so. Secrets are made at run time."""

import base64
import random
import string

_random = random.Random(1)


def made_of(alphabet, length):
    return "".join(_random.choice(alphabet) for _ in range(length))


def mixed(length):
    return made_of(string.ascii_letters + string.digits, length)


def hexadecimal(length):
    return made_of("0123456789abcdef", length)


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


# Each is too short or too plain to be known by its shape, so only its place gives it away.
SECRETS = {
    "<S>": "zq7" + made_of(string.ascii_lowercase, 9) + "4x",
    "<WORD>": "zebra" + "fish",
    "<PHRASE>": "purple zebu battery stapler",
    "<HEX>": hexadecimal(40),
    "<B64>": in_base64("ann:" + mixed(9)),
}

FORMS = r"""
SECRET_KEY=<S>
DB_PASS=<WORD>
export AWS_SECRET_ACCESS_KEY=<S>
+ export 'DB_PASSWORD=<PHRASE>'
++ PGPASSWORD='<PHRASE>'
+ MYSQL_PWD=<WORD> mysql -h db
+ PASSWORD='it'\''s <PHRASE>'
declare -x WANDB_API_KEY="<HEX>"
3: SMTP_PASSWORD=<PHRASE>
env: HF_TOKEN_READ=<S> HOME=/home/ann
setenv CDSAPI_KEY <WORD>
run PASSWORD=purple\ zebu\ battery\ stapler now
{"token":"<S>"}
{"user": "ann", "password": "<PHRASE>", "port": 5432}
{"password": "a\"<PHRASE>"}
body="{\"client_secret\": \"<PHRASE>\"}"
"{\\\"apiKey\\\":\\\"<S>\\\"}"
{"name": "DB_PASSWORD", "value": "<PHRASE>"}
{"name":"DB_PASSWORD","value":"<WORD>"}
- name: API_TOKEN<NL>  value: <WORD>
  password: <PHRASE>
password: |<NL>  <PHRASE><NL>  <S>
key: 12345:<HEX8>-aaaa-bbbb-cccc-0123456789ab
kwargs: {'storage_options': {'key': 'x', 'secret': '<S>'}}
Client(host='db', password=b'<PHRASE>', port=1)
requests.get(url, auth=('ann', '<WORD>'))
Settings(db_password=SecretStr('<PHRASE>'))
os.environ["GITHUB_TOKEN"] = "<S>"
os.environ.setdefault("API_KEY", "<S>")
token = os.environ.get("TOKEN", "<S>")
Sys.setenv(GITHUB_PAT = "<S>")
api_key <- "<S>"
dbConnect(drv, user = "ann", password = "<PHRASE>")
<password><PHRASE></password>
ray start --redis-password <WORD> --block
ray start --redis-password='<PHRASE>'
Command '['tool', '--api-key', '<WORD>']' returned non-zero exit status 1
java -Dtrust.storePassword=<WORD> -jar a.jar
aws configure set aws_secret_access_key <S>
https://<S>@github.com/lab/repo.git
https://<HEX>:x-oauth-basic@github.com/lab/repo.git
postgresql://ann:<WORD>@db:5432/x
redis://:<WORD>@cache:6379
mongodb+srv://ann:p@ss/<WORD>@db.example.org/x
ann:<S>@tcp(db:3306)/x
http://127.0.0.1:8888/lab?token=<HEX>
GET /login?next=%2Flab%3Ftoken%3D<HEX> 302
https://bucket/key?X-Amz-Signature=<HEX>&x=1
https://a.blob.core.windows.net/c?sv=2020&sig=<S>%3D
https://maps.example.org/api?key=<S>
https://hooks.slack.com/services/T01/B01/<S>
Authorization: Basic <B64>
> Authorization: token <HEX>
headers={"Authorization": "Bearer <S>"}
curl -H "X-Api-Key: <S>" https://example.org
curl -H 'PRIVATE-TOKEN: <S>' https://example.org
sent Cookie: theme=dark; sid=<S>
Set-Cookie: jupyterhub-session-id=<HEX>; Path=/
curl -sS -u ann:<WORD> https://example.org
curl --user 'ann:<PHRASE>' https://example.org
mysql -u ann -p<WORD> db
sshpass -p <WORD> ssh host
docker login -u ann -p <WORD> registry.example.org
echo <WORD> | docker login -u ann --password-stdin
wandb login <HEX>
Server=db;Uid=ann;Pwd=<PHRASE>;Database=x
DefaultEndpointsProtocol=https;AccountName=a;AccountKey=<S>==;EndpointSuffix=x
connecting with host=db user=ann password=<WORD> dbname=x
machine urs.earthdata.nasa.gov login ann password <WORD>
machine example.org<NL>  login ann<NL>  password <WORD>
db.example.org:5432:era5:ann:<WORD>
CREATE USER ann WITH PASSWORD '<PHRASE>';
INFO - using token <HEX>
Your password is <S>
password="<PHRASE>
+ TOKEN=<S><NL>+ '[' -z <S> ']'
<ESC>[1mDB_<ESC>[31mPASS<ESC>(B<ESC>[m=<ESC>[32m<WORD><ESC>[0m
earthaccess.login(strategy="environment") with EARTHDATA_PASSWORD -> <S>
wget --http-user=ann --http-passwd=<WORD> https://e4ftl01.cr.usgs.gov/x.hdf
SINGULARITY_DOCKER_PASSWORD=<WORD> singularity pull docker://lab/img
sbatch --export=ALL,MLFLOW_TRACKING_PASSWORD=<WORD>,N=3 run.sh
Environment = "OMP_NUM_THREADS=1 NEPTUNE_API_TOKEN='<PHRASE>'"
environ({'SHELL': '/bin/bash', 'COMET_API_KEY': '<S>', 'LANG': 'C'})
GITHUB_PAT              <S>
$password<NL>[1] "<PHRASE>"
 $ api_key : chr "<S>"
│ password = '<PHRASE>'                     │
| db_password | <WORD> |
Namespace(lr=0.1, hub_token='<S>', push=True)
send: b'GET /v1 HTTP/1.1\r\nHost: x\r\nX-Auth-Token: <S>\r\nAccept: */*\r\n\r\n'
[(b'host', b'x'), (b'authorization', b'Basic <B64>')]
ftp.login("ann", "<WORD>")
HTTPBasicAuth('ann', '<WORD>')
read //registry.npmjs.org/:_authToken=<S>
https://conda.anaconda.org/t/an-<HEX8>-aaaa-bbbb-cccc-0123456789ab/lab/linux-64/repodata.json
{"auths":{"registry.example.org":{"auth":"<B64>"}}}
{"username":"ann","key":"<HEX>"}
fs.s3a.secret.key <WORD>
rclone copy :s3,access_key_id=a,secret_access_key=<S>:bucket/x .
+ ecmwf_key=<HEX>
c.ServerApp.token = u'<HEX>'
openai.AuthenticationError: Incorrect API key provided: <S>.
ascp -i k -W <S> user@host:/x .
expect: send "<WORD>\r" to password prompt
ldapsearch -x -D cn=ann -w <WORD> -b dc=lab
Authorization: AWS4-HMAC-SHA256 Credential=x/20260101/us/s3, Signature=<HEX>
{<NL>  "refresh_token":<NL>    "<S>"<NL>}
APPTAINERENV_OPENAI_KEY=<S> apptainer exec img.sif python a.py
#SBATCH --export=JUPYTER_TOKEN=<HEX>
jupyter lab --IdentityProvider.token=<S> --no-browser
DASK_GATEWAY__AUTH__KWARGS__PASSWORD=<WORD>
spark.hadoop.fs.azure.account.key.lab.dfs.core.windows.net=<S>
OrderedDict([('user', 'ann'), ('password', '<WORD>')])
{user:ann password:<WORD> port:5432}
time=1 level=info msg="login" access_token=<S> ok=true
Credentials(access_key='a', secret_key='<S>', token=None)
DATABASE_URL=mysql+pymysql://ann:<WORD>%21@db/x
https_proxy=http://DOMAIN\ann:<WORD>@proxy:3128
SENTRY_DSN=https://<HEX>@o1.ingest.sentry.io/2
kubectl create secret generic s --from-literal=password=<WORD>
"password" => "<PHRASE>",
PASSWORD : <WORD>
[default]<NL>aws_session_token = <S>
<Credentials><SecretAccessKey><S></SecretAccessKey></Credentials>
<input type="hidden" name="csrf_token" value="<S>">
grant_type=password&username=ann&password=<WORD>&scope=x
(raylet) ray.init(address='auto', _redis_password='<WORD>')
2026-01-01 10:00:00 INFO config: db_password: <PHRASE>
2026-01-01 10:00:00 INFO DB_PASSWORD=<PHRASE>
x-amz-security-token:<S>
tokens = ['<S>', 'b']
copernicusmarine login --username ann --password <WORD>
Enter passphrase for key '/home/a/.ssh/id': <S>
globus_refresh_token=<S>; export globus_refresh_token
export TOKEN=${TOKEN:-<S>}
MY_PIN=1 COILED_API_TOKEN="<HEX>"-"<S>"
secrets:<NL>  db: <S>
"""

HARMLESS = r"""
SyntaxError: Unexpected token '<' in JSON at position 0
Unexpected token: identifier123
slurm_script: line 11: syntax error near unexpected token `newline'
Key:       inc-3f2a9c1d5e7b4a6f8091a2b3c4d5e6f7
Compute Failed key='load_token-3f2a9c1d5e7b4a6f8091a2b3c4d5e6f7' state=executing
key=('hf_tokenize-3f2a9c1d5e7b4a6f8091a2b3c4d5e6f7', 0, 1)
task_key=sk-fit-3f2a9c1d5e7b4a6f8091a2b3c4d5e6f7
key: 0b9c6a1e-52f3-4d8a-9c7e-1f2a3b4c5d6e
Scheduler-0b9c6a1e-52f3-4d8a-9c7e-1f2a3b4c5d6e at tls://192.0.2.1:8786
KeyError: 'AWS_SECRET_ACCESS_KEY'
PWD=/home/ann/era5
OLDPWD=/scratch
SSH_AUTH_SOCK=/tmp/ssh-XXXXb3Yk1a/agent.4411
RAY_AUTH_MODE=token
RAY_AUTH_TOKEN_PATH=/home/ann/.ray/auth_token
GOOGLE_APPLICATION_CREDENTIALS=/home/ann/key.json
TOKENIZERS_PARALLELISM=false
dask worker --tls-key /home/ann/tls/key.pem --tls-cert cert.pem
export HF_TOKEN=$HF_TOKEN
GCSFileSystem(token='anon', max_tokens=4096, password=None)
    token = tokenize(func, args)
    return connect(host, password=password, token=self.token)
    token = os.environ["JUPYTERHUB_API_TOKEN"]
  File "/opt/env/lib/python3.11/site-packages/huggingface_hub/utils/_auth.py", line 12, in get_token
MountVolume.SetUp failed for volume "default-token-x7k2p" : secret "dask-tls-4f7a" not found
failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized
pull access denied, repository may require authorization: server message: insufficient_scope
Failed to pull image "docker://ghcr.io/dask/dask:2024.1@sha256:3f2a9c1d5e7b4a6f8091a2b3c4d5e6f7"
open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory
ExpiredToken: The provided token has expired.
FATAL: password authentication failed for user "ann"
Permission denied (publickey,gssapi-keyex,password).
the bearer token was refused
ssh://git@github.com/lab/repo.git
abfs://container@account.dfs.core.windows.net/data
crew-hf_pool-12-3f2a9c1d5e7b4a6f8091a2b3c4d5e6f73f2a9c1d
slot1_2@node17.example.org
gs://cmip6/CMIP6/ScenarioMIP/NCAR/CESM2/ssp585/r1i1p1f1/Amon/tas/gn/v20200528
tas_Amon_CESM2-WACCM_ssp585_r1i1p1f1_gn_201501-210012.nc
_raylet.so(_ZN3ray4core10CoreWorker12RunIOServiceEv+0xc9) [0x7f3a]
session_name=session_2026-03-03_23-35-59_082114_66
srun -p gpu -u python train.py --seed 12345678
distributed.worker - INFO - -------------------------------------------------
"""


def filled(form):
    """The form with its secrets put in, and the words of those secrets."""
    secrets = SECRETS | {"<HEX8>": SECRETS["<HEX>"][:8]}
    words = ["zebu", "stapler"]
    for placeholder, secret in secrets.items():
        if placeholder in form:
            form = form.replace(placeholder, secret)
            words += [secret[:6], secret[-6:]]
    return form.replace("<NL>", "\n").replace("<ESC>", "\x1b"), words


def pem(label="PRIVATE KEY"):
    """The lines of a block. Its body is not random enough to be known without its markers."""
    body = [made_of("ABCDEFGH+/", 64) for _ in range(5)] + ["QUJDREVG" + "Rw=="]
    return [f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]
