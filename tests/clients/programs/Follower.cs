// Asks the C# client once in each frame, as a game would, and prints what changes.

using System;
using System.Linq;
using System.Threading;
using Nervelane;
using Newtonsoft.Json;

static class Follower
{
    static void Main(string[] arguments)
    {
        var client = new DecisionClient("hand", arguments[0], "secret");
        var json = new JsonSerializerSettings { StringEscapeHandling = StringEscapeHandling.EscapeNonAscii };
        long reported = 0;
        Action<Command, bool> show = (command, isEvent) =>
        {
            var lost = client.LostEvents - reported;
            reported += lost;
            var controls = command.Controls.Keys.Select(command.Position);
            Console.WriteLine(JsonConvert.SerializeObject(
                new { state = command.State, label = command.Label, reason = command.Reason, mode = command.Mode,
                      controls, @event = isEvent, lost }, json));
        };
        for (; ; Thread.Sleep(16))
        {
            Command current = client.Current, taken;
            while (client.TryTakeEvent(out taken)) show(taken, true);
            show(current, false);
        }
    }
}
