import { expect, it } from "vitest";
import { failed, ledgerOf, ran } from "./ledgerOf.ts";

const running = (...uses) => ledgerOf(...uses).processes.map(({ command }) => command);
const server = 'nohup npm run dev -- --port 4000 > dev.log 2>&1 &\necho "$!" | tee dev.pid';

it("gives a process its id and the start of its output", () => {
  expect(ledgerOf(ran(server, `5150\n${"x".repeat(900)}`)).processes).toEqual([
    { id: "r0", command: server, output: `5150\n${"x".repeat(295)}` },
  ]);
});

it.each([
  [server, "kill -9 5150", "kill 6000"],
  [server, "kill $(cat dev.pid)", "kill -0 $(cat dev.pid)"],
  [server, "lsof -ti:4000 | xargs kill -9", "lsof -ti:9000 | xargs kill"],
  [server, "pkill -f 'npm run dev' || true", "pkill -f 'npm run watch'"],
  [server, "fuser -k 4000/tcp", "wait"],
  ["(cd api && ./serve) & disown", "kill 777", "docker stop serve"],
  ["setsid ./worker", "killall worker", "killall other"],
  ["bash -c './worker &'", "pkill worker", "echo pkill worker"],
  ["tmux new-session -d -s web 'npm start'", "tmux kill-session -t web", "tmux kill-session -t db"],
  ["screen -dmS web npm start", "screen -S web -X quit", "screen -ls"],
  ["docker run --rm -p 80:80 -d --name web nginx", "docker rm -f web", "docker stop db"],
  ["docker compose -f dev.yml up -d", "docker-compose down -v", "docker compose logs"],
  ["pm2 start app.js --name web", "pm2 delete all", "pm2 stop db"],
])("%j runs until %j, but not until %j", (start, stop, other) => {
  expect(running(ran(start, "5150"), ran(other))).toEqual([start]);
  expect(running(ran(start, "5150"), ran(stop))).toEqual([]);
});

it.each([
  "make a && make b 2>&1 &> log |& cat >&2",
  "curl 'a?b&c' \"d & e\" f\\&g # h &",
  "cat > run.sh <<'END'\n./serve &\nEND\nchmod +x run.sh",
  "echo $((1 & 2))",
  "nohup make",
  "docker run --rm alpine ls -d /",
  "for n in 1 2; do make $n & done; wait",
  "./serve & PID=$!; curl localhost; kill $PID",
  "./serve & sleep 1; kill %1",
  "timeout 5 ./serve &",
])("%j leaves nothing running", (command) => {
  expect(running(ran(command))).toEqual([]);
});

it("leaves out what did not start", () => {
  const aborted = ["bash", { command: "./serve & sleep 99" }, "Command aborted", { isError: true }];
  expect(running(aborted, failed("docker run -d nginx"), ran(server, "Error: listen EADDRINUSE"))).toEqual([]);
});

it("follows the jobs of one command apart, and a restarted job once", () => {
  expect(running(ran("./api & ./web &"), ran("pkill api"))).toEqual(["./web &"]);
  expect(ledgerOf(ran(server), ran(server)).processes.map(({ id }) => id)).toEqual(["r1"]);
});

it("learns a job's other pids from lsof", () => {
  expect(running(ran(server, "5150"), ran("lsof -i :4000", "node 5177 me"), ran("kill 5177"))).toEqual([]);
});

it.each([
  [["process", { action: "kill", id: "proc_1" }]],
  [["process", { action: "list" }, "", { details: { processes: [{ id: "proc_1", status: "exited" }] } }]],
  [{ role: "custom", content: "Process 'web' crashed with exit code 1 (3s)" }],
  [ran("kill 5150")],
])("a tool's process runs until %j", (end) => {
  const details = { process: { id: "proc_1", pid: 5150, status: "running", exitCode: null } };
  const start = ["process", { action: "start", name: "web", command: "npm start" }, "Started.", { details }];
  expect(running(start, ["process", { action: "output", id: "proc_1" }, "ready"])).toEqual(["npm start"]);
  expect(running(start, end)).toEqual([]);
});

it("follows a shell tool that was told not to wait", () => {
  const start = ["bash", { command: "npm start", run_in_background: true }, "Running with ID: b71"];
  expect(running(start)).toEqual(["npm start"]);
  expect(running(start, ["KillShell", { shell_id: "b71" }])).toEqual([]);
});
