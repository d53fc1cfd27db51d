// Runs the real binary for a test, with an emptied environment and a fresh home folder.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

const TOOLS = join(import.meta.dirname, "../tools");

export function tool(variable: string): string {
  const path = process.env[variable];
  if (!path) throw new Error(`${variable} is not set; run the tests with scripts/test`);
  return path;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export class Hub {
  readonly root = fs.mkdtempSync(join(tmpdir(), "multiagent-"));
  readonly project = join(this.root, "project");
  readonly env: Record<string, string> = {
    HOME: join(this.root, "home"),
    TMPDIR: join(this.root, "tmp"),
    PATH: join(this.root, "bin"),
    MULTIAGENT_DATA_DIR: join(this.root, "data"),
  };
  readonly fakeAgent = [tool("TEST_PYTHON"), join(TOOLS, "fake_agent.py")];
  listen = "127.0.0.1:0";
  binary = tool("TEST_BINARY");
  /** With the sub-path, if it is served under one. */
  origin = "";
  /** The one-time link that was printed at start-up. */
  link = "";
  #token = "";
  #children: ChildProcess[] = [];

  constructor() {
    for (const name of ["home", "tmp", "bin", "project", "data"]) fs.mkdirSync(join(this.root, name));
  }

  append(path: string, content: string): void {
    fs.mkdirSync(dirname(join(this.root, path)), { recursive: true });
    fs.appendFileSync(join(this.root, path), content);
  }

  read(path: string): string {
    return fs.readFileSync(join(this.root, path), "utf8");
  }

  /** Runs git in the project. */
  git(...words: string[]): string {
    return execFileSync("git", words, { cwd: this.project, env: { ...this.env, PATH: "/usr/bin:/bin" } }).toString().trim();
  }

  /** Before the start: makes the project a repository with `a.txt` in it. */
  useGit(): void {
    this.env.PATH += ":/usr/bin:/bin";
    this.append("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.invalid\n");
    this.append("project/a.txt", "alpha\nbeta\n");
    for (const words of [["init", "-b", "main"], ["add", "."], ["commit", "-m", "Begin"]]) this.git(...words);
  }

  /** Before the start: 60 chats of Claude Code and Codex, up to today. */
  generateHistory(): void {
    const options = ["--chats", "60", "--seed", "7", "--end", new Date().toISOString().slice(0, 10)];
    execFileSync(tool("TEST_PYTHON"), [join(TOOLS, "make_history.py"), this.env.HOME, ...options], { env: this.env });
  }

  /** Gives the first line that the program prints and that matches. */
  async #run(command: string[], wanted: RegExp): Promise<string> {
    const child = spawn(command[0], command.slice(1), { cwd: this.root, env: this.env, stdio: ["ignore", "pipe", "inherit"] });
    this.#children.push(child);
    return new Promise((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => wanted.test(line) && resolve(line.trim()));
      child.on("exit", () => reject(new Error(`${command[0]} ended`)));
    });
  }

  /** Gives the scripted model's address. */
  async startModel(...flags: string[]): Promise<string> {
    return this.#run([tool("TEST_PYTHON"), join(TOOLS, "scripted_model.py"), "--log", join(this.root, "model.jsonl"), ...flags], /^http/);
  }

  /** The last request that the scripted model got. */
  told(): string {
    return this.read("model.jsonl").trimEnd().split("\n").at(-1) ?? "";
  }

  /** Installs the real Claude Code adapter, and points it at the scripted model. */
  installClaude(): Promise<void> {
    return this.#install("offline.json", "claude", "claude-agent-acp");
  }

  /** The same for Gemini CLI, on its own defaults. */
  installGemini(): Promise<void> {
    return this.#install("defaults.json", "gemini", "gemini");
  }

  async #install(setupFile: string, runtime: string, program: string): Promise<void> {
    const setups = fs.readFileSync(join(TOOLS, "agents", setupFile), "utf8");
    Object.assign(this.env, JSON.parse(setups.replaceAll("$MODEL", await this.startModel()))[runtime].env);
    fs.symlinkSync(tool("TEST_NODE_JS"), join(this.root, "bin/node"));
    fs.symlinkSync(join(tool("TEST_AGENTS"), ".bin", program), join(this.root, "bin", program));
    Object.assign(this.env, { PATH: `${this.env.PATH}:/usr/bin:/bin`, SHELL: "/bin/bash" });
  }

  /** Gives the link that it prints, and does not wait for the history. */
  serveOnly(...flags: string[]): Promise<string> {
    return this.#run([this.binary, "--listen", this.listen, ...flags], /auth\/link/);
  }

  /** A second start takes the same port. */
  async start(...flags: string[]): Promise<void> {
    this.link = await this.serveOnly(...flags);
    this.origin = this.link.split("/auth/link")[0];
    if (flags.length === 0) this.listen = new URL(this.link).host;
    this.#token = execFileSync(this.binary, ["token", "create"], { env: this.env }).toString().trim();
    await expect.poll(async () => (await this.api("/status")).indexing).toBe(false);
  }

  /** Starts the hub behind nginx, under a sub-path. */
  async startBehindNginx(...flags: string[]): Promise<void> {
    const [outer, inner] = [await freePort(), await freePort()];
    const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${this.root}/tmp;`);
    const location = `proxy_pass http://127.0.0.1:${inner}; proxy_http_version 1.1; proxy_set_header Host $http_host;
      proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection; client_max_body_size 25m;`;
    const server = `server { listen 127.0.0.1:${outer}; location /tools/ma/ { ${location} } }`;
    this.append("nginx.conf", `daemon off; master_process off; pid ${this.root}/nginx.pid; error_log /dev/null; events {}
      http { access_log off; ${folders.join(" ")} ${server} }`);
    this.#children.push(spawn(tool("TEST_NGINX"), ["-c", join(this.root, "nginx.conf"), "-e", "stderr"], { env: this.env, stdio: "inherit" }));
    await expect.poll(() => fetch(`http://127.0.0.1:${outer}`).then(Boolean, () => false)).toBe(true);
    this.listen = `127.0.0.1:${inner}`;
    await this.start("--public-url", `http://127.0.0.1:${outer}/tools/ma/`, ...flags);
  }

  /** Makes this machine a node, by the command that a hub shows. */
  async runNode(command: string): Promise<void> {
    await this.#run(["/bin/sh", "-c", command.replace(/&& (\S+ node)/, "&& exec $1")], /^Connected/);
  }

  /** Gives the address of a mock of Telegram's Bot API. */
  async startTelegram(): Promise<string> {
    return this.#run([tool("TEST_PYTHON"), join(TOOLS, "telegram_mock.py")], /^http/);
  }

  /** Makes this machine a node of that hub. Without a key, it rejoins. */
  async join(hub: { origin: string }, key?: string): Promise<void> {
    await this.#run([this.binary, "node", "--hub", hub.origin, ...(key ? ["--join", key] : [])], /^Connected/);
  }

  async startProvider(): Promise<string> {
    this.env.MULTIAGENT_OIDC_CLIENT_SECRET = "se+cret";
    return this.#run([tool("TEST_PYTHON"), join(TOOLS, "oidc_provider.py")], /^http/);
  }

  /** Ends the hub or the node with SIGKILL, and leaves the servers that it talks to. */
  async kill(): Promise<void> {
    const running = this.#children.filter((child) => child.spawnfile === this.binary && child.kill("SIGKILL"));
    await Promise.all(running.map((child) => once(child, "exit")));
  }

  async stop(): Promise<void> {
    const running = this.#children.splice(0).filter((child) => child.kill("SIGKILL"));
    await Promise.all(running.map((child) => once(child, "exit")));
  }

  async api(path: string, body?: object, method = "POST"): Promise<any> {
    const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
    const request = body ? { method, body: JSON.stringify(body) } : {};
    const response = await fetch(`${this.origin}/api/v1${path}`, { headers, ...request });
    expect(response.ok, path).toBe(true);
    return response.status === 204 ? null : response.json();
  }

  /** Starts a chat with the fake agent, and gives the path of its page. */
  async fakeChat(text: string): Promise<string> {
    const agent = await this.api("/agents", { name: "Fake", runtime: "acp", command: this.fakeAgent, folder: this.project });
    return `/chats/${(await this.api("/chats", { agent_id: agent.id, text })).id}`;
  }

  /** Gives the id of a built-in agent that talks to the scripted model and never asks. */
  async builtinAgent(settings = {}): Promise<string> {
    const provider = { kind: "openai", base_url: await this.startModel() };
    const usual = { name: "Helper", runtime: "builtin", provider, model: "model-a", folder: this.project, permissions: "allow" };
    return (await this.api("/agents", { ...usual, ...settings })).id;
  }

  /** Gives the path of the chat's page once its first turn is over. */
  async chat(agent: string, text: string, more = {}): Promise<string> {
    const path = `/chats/${(await this.api("/chats", { agent_id: agent, text, ...more })).id}`;
    await expect.poll(async () => (await this.api(path)).status).not.toBe("running");
    return path;
  }

  /** As the button does that the link leads to. */
  async signIn(page: Page): Promise<void> {
    const { origin, searchParams } = new URL(this.link);
    await page.context().request.post(`${this.origin}/auth/link`, { form: Object.fromEntries(searchParams), headers: { origin } });
  }

  async open(page: Page, path: string): Promise<void> {
    await this.signIn(page);
    await page.goto(this.origin + path);
    await hydrated(page);
  }
}

/** A server of the test's own, on loopback. It does not keep the test from ending. */
export async function serve(answer: (request: IncomingMessage, body: Buffer, response: ServerResponse) => void): Promise<string> {
  const server = createHttpServer(async (request, response) => answer(request, await buffer(request), response));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function hydrated(page: Page): Promise<void> {
  await page.locator("body[data-hydrated]").waitFor();
}

export function button(scope: Page | Locator, name: string): Locator {
  return scope.getByRole("button", { name, exact: true });
}

export async function send(page: Page, text: string): Promise<void> {
  await page.getByRole("textbox", { name: "Message", exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

/** Any error in any page's console fails the test, unless `expectedErrors` matches it. */
export const test = base.extend<{ hub: Hub; machines: Hub[]; expectedErrors: RegExp[] }>({
  expectedErrors: async ({ context }, use) => {
    const errors: string[] = [];
    const expected = [/Service Worker registration blocked by Playwright/];
    context.on("console", (message) => {
      // The text of a failed request does not say which one it was.
      if (["error", "warning"].includes(message.type())) errors.push(`${message.text()} at ${message.location().url}`);
    });
    context.on("weberror", (failure) => errors.push(failure.error().message));
    await use(expected);
    expect(errors.filter((error) => !expected.some((pattern) => pattern.test(error)))).toEqual([]);
  },
  machines: async ({ hub: _endsLater }, use) => {
    const machines = [new Hub(), new Hub()];
    await use(machines);
    for (const machine of machines) {
      await machine.stop();
      fs.rmSync(machine.root, { recursive: true, force: true, maxRetries: 10 });
    }
  },
  hub: async ({ context, expectedErrors: _checked }, use) => {
    const hub = new Hub();
    await use(hub);
    await Promise.all(context.pages().map((page) => page.goto("about:blank")));
    await hub.stop();
    fs.rmSync(hub.root, { recursive: true, force: true, maxRetries: 10 });
  },
});
