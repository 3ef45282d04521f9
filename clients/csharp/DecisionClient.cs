using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Net.Http;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Nervelane
{
    /// <summary>
    /// Follows a pipeline's decisions, by the rules in docs/decisions.md. It connects and reconnects in the
    /// background, and calls nothing back: ask it in each frame, from any thread.
    /// </summary>
    public sealed class DecisionClient : IDisposable
    {
        const int RetryMs = 250, SilentMs = 2000, SyncEveryMs = 10000, SyncTries = 3, MostEvents = 4096;

        // A label that looks like a date must stay text.
        static readonly JsonSerializerSettings Plain =
            new JsonSerializerSettings { DateParseHandling = DateParseHandling.None };

        readonly string url, pipeline, token;
        readonly CancellationTokenSource disposed = new CancellationTokenSource();
        readonly Stopwatch clock = Stopwatch.StartNew();
        readonly object gate = new object();
        readonly Queue<Received> events = new Queue<Received>();
        Received latest;
        long? counted; // The service's count of events, as far as each was queued or counted as lost.
        long lostEvents;
        double aheadS; // How far the service's clock is ahead of ours, at most.
        volatile string problem;

        sealed class Received
        {
            public Command Command;
            public double ExpiresAt;
        }

        public DecisionClient(string pipeline, string url = "http://127.0.0.1:8750", string token = null)
        {
            if (!url.StartsWith("http://") && !url.StartsWith("https://"))
                throw new ArgumentException("Write the address like http://127.0.0.1:8750.", nameof(url));
            this.url = url.TrimEnd('/');
            this.pipeline = pipeline;
            this.token = string.IsNullOrEmpty(token) ? null : token;
            Task.Run(() => Run());
        }

        /// <summary>What to do now. Read it anew in each frame: that is when a command expires.</summary>
        public Command Current
        {
            get { lock (gate) return latest != null && Now < latest.ExpiresAt ? latest.Command : Command.NoLink; }
        }

        /// <summary>How many events never came, or were never taken, since the start.</summary>
        public long LostEvents
        {
            get { lock (gate) return lostEvents; }
        }

        /// <summary>Why the link is down, such as a wrong token, or null. The client keeps trying.</summary>
        public string Problem => problem;

        double Now => clock.Elapsed.TotalSeconds;

        /// <summary>Gives each event once, even one that came and went between two frames.</summary>
        public bool TryTakeEvent(out Command command)
        {
            lock (gate)
            {
                command = null;
                if (events.Count == 0) return false;
                var next = events.Dequeue();
                var isLate = next.Command.Active && Now >= next.ExpiresAt;
                command = isLate ? new Command(next.Command.Message, "late") : next.Command;
                return true;
            }
        }

        public void Dispose()
        {
            disposed.Cancel();
            Lose();
        }

        async Task Run()
        {
            // A proxy from the environment would add a hop that the user never asked for.
            using (var http = new HttpClient(new HttpClientHandler { UseProxy = false }))
            {
                http.Timeout = TimeSpan.FromMilliseconds(SilentMs);
                if (token != null) http.DefaultRequestHeaders.Add("Authorization", "Bearer " + token);
                while (!disposed.IsCancellationRequested)
                {
                    using (var link = CancellationTokenSource.CreateLinkedTokenSource(disposed.Token))
                    {
                        try
                        {
                            await Synchronise(http, link.Token);
                            await await Task.WhenAny(Listen(link), KeepSynchronised(http, link.Token));
                        }
                        catch (Exception error)
                        {
                            problem = error is OperationCanceledException ? "The service is silent." : error.Message;
                        }
                        link.Cancel();
                    }
                    Lose();
                    await Task.Delay(RetryMs);
                }
            }
        }

        async Task Listen(CancellationTokenSource link)
        {
            var ended = link.Token;
            var address = $"ws{url.Substring(4)}/v1/pipelines/{Uri.EscapeDataString(pipeline)}/decisions";
            var buffer = new ArraySegment<byte>(new byte[8192]);
            using (var socket = new ClientWebSocket())
            using (var text = new MemoryStream())
            {
                socket.Options.Proxy = null;
                if (token != null) socket.Options.SetRequestHeader("Authorization", "Bearer " + token);
                link.CancelAfter(SilentMs);
                await socket.ConnectAsync(new Uri(address), ended);
                problem = null;
                while (true)
                {
                    var part = await socket.ReceiveAsync(buffer, ended);
                    if (part.MessageType == WebSocketMessageType.Close)
                        throw new IOException("The service closed the connection.");
                    text.Write(buffer.Array, 0, part.Count);
                    if (!part.EndOfMessage) continue;
                    Put(JsonConvert.DeserializeObject<JObject>(Encoding.UTF8.GetString(text.ToArray()), Plain), ended);
                    text.SetLength(0);
                    link.CancelAfter(SilentMs);
                }
            }
        }

        async Task KeepSynchronised(HttpClient http, CancellationToken ended)
        {
            while (true)
            {
                await Task.Delay(SyncEveryMs, ended);
                await Synchronise(http, ended);
            }
        }

        async Task Synchronise(HttpClient http, CancellationToken ended)
        {
            var least = double.PositiveInfinity;
            for (var tries = 0; tries < SyncTries; tries++)
            {
                var askedAt = Now;
                using (var response = await http.GetAsync(url + "/v1/time", ended))
                {
                    var reply = JObject.Parse(await response.Content.ReadAsStringAsync());
                    if (!response.IsSuccessStatusCode) throw new HttpRequestException((string)reply["detail"]);
                    // The clock was read after we asked, so an error makes messages expire early and never late.
                    least = Math.Min(least, (double)reply["time"] - askedAt);
                }
            }
            lock (gate) aheadS = least;
        }

        void Put(JObject message, CancellationToken ended)
        {
            var command = new Command(message, (string)message["state"]);
            var isEvent = (bool)message["fresh"] && command.Event != null;
            var count = (long?)message["events"] ?? 0;
            var before = count - (isEvent ? 1 : 0);
            var until = (double)message["sent_at"] + (double)message["valid_for_ms"] / 1000;
            lock (gate)
            {
                if (ended.IsCancellationRequested) return;
                // A service that restarts counts anew.
                if (counted != null) lostEvents += before >= counted ? before - counted.Value : before;
                counted = count;
                if (command.State == "disarmed" || command.State == "no_signal" || command.State == "asleep")
                    ExpireEvents();
                latest = new Received { Command = command, ExpiresAt = until - aheadS };
                if (!isEvent) return;
                if (events.Count == MostEvents)
                {
                    events.Dequeue();
                    lostEvents++;
                }
                events.Enqueue(latest);
            }
        }

        void Lose()
        {
            lock (gate)
            {
                latest = null;
                ExpireEvents();
            }
        }

        // No command that waits here may follow a stop.
        void ExpireEvents()
        {
            foreach (var each in events) each.ExpiresAt = double.NegativeInfinity;
        }
    }
}
