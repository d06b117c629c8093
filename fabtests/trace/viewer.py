# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Opens a timeline in Chromium's Performance panel, over its debugging pipe."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

import harness

LOAD = """async text => {
    const until = async found => {
        for (let tries = 0; !found(); tries++) {
            if (tries > 900)
                throw Error(`never: ${found}`);
            await new Promise(wake => setTimeout(wake, 100));
        }
        return found();
    };
    await until(() => document.querySelector(".root-view"));
    const {TimelinePanel} = await import("./panels/timeline/timeline.js");
    const panel = await until(() => { try { return TimelinePanel.TimelinePanel.instance(); } catch {} });
    await panel.loadFromFile(new File([text], "timeline.json"));
    const {data} = await until(() => panel.model.parsedTrace());
    await new Promise(wake => setTimeout(wake, 1500));
    return {
        tracks: [...data.Meta.processNames.values()].map(event => event.args.name),
        slices: [...data.Renderer.entryToNode].filter(([event]) => event.ph == "X").map(
            ([event, node]) => [event.cat, event.name, node.parent?.entry.name]),
        arrows: data.Flows.flows.map(flow => flow.map(event => [event.name, event.ts])),
    };
}"""


# The panel opens with its tracks folded, on whatever stretch it takes for the busiest.
UNFOLD = """async arrows => {
    const {TimelinePanel} = await import("./panels/timeline/timeline.js");
    const {TraceBounds} = await import("./services/trace_bounds/trace_bounds.js");
    const panel = TimelinePanel.TimelinePanel.instance(), chart = panel.getFlameChart().getMainFlameChart();
    const shown = panel.model.parsedTrace().data.Flows.flows.slice(-arrows).flat().map(event => event.ts);
    const min = Math.min(...shown), max = Math.max(...shown);
    for (let group = 0; group < chart.timelineData().groups.length; group++)
        chart.expandGroup(group, true);
    TraceBounds.BoundsManager.instance().setTimelineVisibleWindow({min, max, range: max - min});
    await new Promise(wake => setTimeout(wake, 500));
}"""


class Viewer:
    def __init__(self, job: harness.Job) -> None:
        self.browser = job.start(
            "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-",
            harness.need_program("chromium"), "--headless", "--disable-gpu", "--disable-quic",
            "--no-first-run", "--disable-background-networking", "--disable-component-update",
            "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={job.cwd}/profile", "--window-size=1400,1200",
            "--remote-debugging-pipe", *["--no-sandbox"] * (os.geteuid() == 0),
            hook=None, stdin=subprocess.PIPE)
        self.unread, self.session = b"", None
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)["sessionId"]
        self.ask("Page.navigate", url="devtools://devtools/bundled/devtools_app.html?panel=timeline")

    def next_message(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.browser.stdout], [], [], harness.TIMEOUT)[0], "no answer"
            more = os.read(self.browser.stdout.fileno(), 1 << 20)
            assert more, "the browser ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def ask(self, method: str, **parameters: Any) -> Any:
        request = {"id": 1, "method": method, "params": parameters}
        if self.session:
            request["sessionId"] = self.session
        print(json.dumps(request), end="\0", file=self.browser.stdin, flush=True)
        while "id" not in (answer := self.next_message()):
            pass
        assert "result" in answer, answer
        return answer["result"]

    def call(self, function: str, argument: Any) -> Any:
        answer = self.ask("Runtime.evaluate", expression=f"({function})({json.dumps(argument)})",
                          awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def load(self, timeline: str) -> Any:
        """What the viewer made of it: its tracks, slices and arrows."""
        return self.call(LOAD, timeline)

    def screenshot(self, path: Path) -> None:
        """Of the last few messages."""
        self.call(UNFOLD, 20)
        path.write_bytes(base64.b64decode(self.ask("Page.captureScreenshot")["data"]))
