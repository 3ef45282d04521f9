using System.Collections.Generic;
using Newtonsoft.Json.Linq;

namespace Nervelane
{
    /// <summary>What to do now. Unless it is <see cref="Active"/>, stop, and hold every position.</summary>
    public sealed class Command
    {
        internal static readonly Command NoLink = new Command(new JObject(), "no_link");

        readonly Dictionary<string, float?> controls = new Dictionary<string, float?>();

        internal Command(JObject message, string state)
        {
            Message = message;
            State = state;
            Reason = (string)message["reason"];
            Mode = (string)message["mode"];
            var about = message["event"] as JObject;
            Event = about == null ? null : (string)(about["marker"] ?? about["gesture"] ?? about["selection"]) ?? "";
            if (!Active) return;
            Label = (string)message["label"];
            foreach (var control in (JObject)message["controls"]) controls[control.Key] = (float?)control.Value;
        }

        /// <summary>The service's; or "no_link"; or "late" for an event that is taken too late.</summary>
        public string State { get; }

        /// <summary>False for every other state, including any that a later service may add.</summary>
        public bool Active => State == "active";

        /// <summary>Null unless it is active. The pipeline's safe label means stop too.</summary>
        public string Label { get; }

        /// <summary>Empty unless it is active.</summary>
        public IReadOnlyDictionary<string, float?> Controls => controls;

        /// <summary>Why the service's state isn't active, or null.</summary>
        public string Reason { get; }

        /// <summary>The mode that the wearer's switch is in, or null.</summary>
        public string Mode { get; }

        /// <summary>The marker, brief gesture or selection that it is about, or null.</summary>
        public string Event { get; }

        /// <summary>All that the service sent, for display. Never act on it.</summary>
        public JObject Message { get; }

        /// <summary>A control that is a position. Null means: hold it.</summary>
        public float? Position(string name)
        {
            float? value;
            return controls.TryGetValue(name, out value) ? value : null;
        }

        /// <summary>A control that is a velocity, such as "speed". It is 0 whenever there is none.</summary>
        public float Velocity(string name) => Position(name) ?? 0;
    }
}
